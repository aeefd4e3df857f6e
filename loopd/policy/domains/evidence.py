"""The signs that a change to one file is about one domain. docs/domains.md has an example of each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from loopd.config import pattern
from loopd.config.domain import Domain
from loopd.policy.domains.changed_file import ChangedFile
from loopd.policy.domains.file_kind import TEST_CASE
from loopd.policy.domains.lines import Line
from loopd.policy.domains.outline import CONDITION, IMPORT, NAMESPACE, Side
from loopd.policy.domains.vocabulary import Found, find, split

MAX_HITS = 5
"""For each file and domain."""

Signs = Iterator[tuple[int, str]]
"""Each a line, or 0 for the whole file, and a reason."""

# The share of a file's lines that must name a term for the file to be about it.
_ABOUT = 0.3
_ABOUT_WITH_HINTED_LINE = 0.12
_ABOUT_WITH_HINTED_PATH = 0.1
_MIN_MENTIONS = 3
# Up to this many lines, a file has one job, and what it imports says which.
_SHORT_FILE = 100
# The lines just under `if is_admin` are its answer. Further down is the ordinary work that it guards.
_ANSWER = 3
# Routers keep most of an application in such a folder. Only a page's coming or going there is about access.
_BEHIND_LOGIN = re.compile(rb"/(-authenticated\+?|\(authenticated\))/")
_SETS_A_RULE = re.compile(r"\b(if|unless|\d+|true|false)\b|[!=]=", re.IGNORECASE)


@dataclass
class Search:
    domain: Domain
    file: ChangedFile
    shown: bool
    """Whether it matters what a page shows, or only what it computes and sends."""

    def in_path(self) -> str | None:
        file, sides = self.file, (self.file.new, self.file.old)
        if words := find(self.domain.words, file.name):
            return words[1]
        edited = all(side.text for side in sides)
        named = _named(self.domain, _BEHIND_LOGIN.sub(b"/", file.name) if edited else file.name)
        if not named or file.kind not in ("code", "template", "test"):
            return None
        slight = any(side.working for side in sides) and not any(map(self._weighty, sides))
        if not (file.inert or file.shallow or (slight and (edited or file.kind == "template"))):
            return named[1]
        if file.new.is_page or (file.inert and not file.adds_comment):
            return None
        # Less passes as harmless in a place called just `payments`: a new comment may be a directive.
        *places, name = file.name.split(b"/")
        places.append(name.partition(b".")[0])
        found = _named(self.domain, b"\n".join(places)).values()
        return next((word for word in found if word.encode() in places), None)

    def in_text(self, side: Side) -> Signs:
        domain = self.domain
        if domain.words and side.changed:
            words = find(domain.words, side.words)
            yield from ((n, f"names '{words[n]}'") for n in side.changed if n in words)
            yield from _inside(side.within(words), words, side.changed)
            yield from _deciding(words, side, side.changed)
        if side.working and (domain.terms or domain.hints or domain.packages or domain.patterns):
            weighty = self._weighty(side)
            packages = find(domain.packages, side.code_words, inflect=False)
            yield from _dependencies(packages, side, bool(weighty))
            if self.file.kind != "listing":
                yield from self._in_code(side, weighty, packages)

    def _weighty(self, side: Side) -> dict[int, Line]:
        """The changed lines of which the path and the code around tell what they are about."""
        lines = {} if self.file.shallow else self.file.lines(side)
        roles = ("logic", "view") if self.shown else ("logic",)
        return {n: line for n, line in lines.items() if line.role in roles}

    def _in_code(self, side: Side, weighty: dict[int, Line], packages: Found) -> Signs:
        domain, file = self.domain, self.file
        lines, terms = file.lines(side), find(domain.terms, side.code_words)
        terms = {n: word for n, word in terms.items() if not NAMESPACE.match(side.lines[n - 1])}
        if file.kind == "test":
            # A test of anything signs in and fills a cart: only what it defines says what it is about.
            terms = {n: word for n, word in terms.items() if side.defines(n)}
            lines = {n: line for n, line in lines.items() if side.defines(n)}
        if file.shallow:
            lines = {n: it for n, it in lines.items() if it.fresh and not TEST_CASE.search(side.lines[n - 1])}
            said = {n: line.fresh for n, line in lines.items()}
        else:
            said = {n: line.fresh for n, line in lines.items() if " = " in line.touched}
            said |= {n: line.touched for n, line in lines.items() if self.shown or n in weighty}
        named = _found(domain.terms, {n: said[n] for n in terms if n in said})
        yield from ((n, f"names '{word}'") for n, word in named.items())
        if weighty and terms:
            yield from _around(domain, terms, side, weighty, only_hides=side.is_page and side is file.new)
        if not (file.shallow and file.kind == "code"):
            yield from _patterns(domain.patterns, {n: line.touched for n, line in lines.items()})
        if file.kind == "code" and not file.shallow:
            yield from _subject(
                domain, file, side, terms | packages, _found(domain.hints, said), list(weighty)
            )


def _named(domain: Domain, text: bytes) -> Found:
    return find(domain.terms, text) | find(domain.packages, text, inflect=False)


def _found(words: Sequence[str], lines: dict[int, str]) -> Found:
    numbers = list(lines)
    return {numbers[n - 1]: word for n, word in find(words, split("\n".join(lines.values()))).items()}


def _around(domain: Domain, terms: Found, side: Side, changed: dict[int, Line], only_hides: bool) -> Signs:
    near = {
        n: opener
        for n, opener in side.within(terms).items()
        if n in changed
        and (
            side.distance(opener, n) <= _ANSWER
            or (changed[n].shifted and CONDITION.match(side.lines[opener - 1]))
        )
    }
    heads = _found(domain.terms, {n: side.head(n) for n in terms})
    yield from _inside(side.within(heads) | near, terms | heads, list(changed))
    annotated = {} if side.is_page else side.annotated(heads)
    for line in filter(annotated.__contains__, changed):
        yield line, f"annotates line {annotated[line]}, which names '{heads[annotated[line]]}'"
    if not only_hides:
        yield from _deciding(terms, side, list(changed))


def _inside(openers: dict[int, int], found: Found, changed: Sequence[int]) -> Signs:
    for opener, line in {openers[n]: n for n in reversed(changed) if n in openers}.items():
        yield line, f"inside the block at line {opener}, which names '{found[opener]}'"


def _deciding(found: Found, side: Side, changed: Sequence[int]) -> Signs:
    guarded = side.conditions(found)
    for line in filter(guarded.__contains__, changed):
        yield line, f"decides on line {guarded[line]}, which names '{found[guarded[line]]}'"


def _dependencies(packages: Found, side: Side, weighty: bool) -> Signs:
    for line in side.working if packages else ():
        if line in packages:
            yield line, f"names '{packages[line]}'"
        elif line - 1 in packages and "version" in side.lines[line - 1]:
            yield line, f"sets the version of '{packages[line - 1]}'"
    for line, package in packages.items() if weighty and side.size <= _SHORT_FILE else ():
        if IMPORT.match(side.lines[line - 1]):
            yield 0, f"the file imports '{package}'"


def _patterns(patterns: Sequence[str], lines: dict[int, str]) -> Signs:
    numbers, text = list(lines), pattern.plain("\n".join(lines.values()))
    for each in patterns:
        name = next(iter(pattern.regex(each).groupindex), b"a_pattern_of_the_policy").decode()
        for match in islice(pattern.matches(each, (), text), MAX_HITS):
            yield numbers[match.first - 1], f"looks like {name.replace('_', ' ')}"


def _subject(
    domain: Domain, file: ChangedFile, side: Side, terms: Found, hints: Found, weighty: list[int]
) -> Signs:
    """Signs that are too weak alone: everyday words, and what the rest of the file is about."""
    *folders, name = file.name.split(b"/")
    stem = name.partition(b".")[0]
    in_name = list(find(domain.hints, b"\n".join([stem, *folders[-3:]])).values())
    rules = [] if side.is_page else [n for n in weighty if _SETS_A_RULE.search(side.lines[n - 1])]
    if in_name[:1] == [stem.decode()] and (rules or (hints and not side.is_page)):
        yield 0, f"the file is called '{in_name[0]}'"
    functions = side.functions if rules else {}
    hinted = {n: hint for n, hint in _found(domain.hints, functions).items() if hint == functions[n]}
    inside = side.within(hinted)
    for line in filter(inside.__contains__, rules):
        yield line, f"inside a function whose name ends in '{hinted[inside[line]]}'"
    share = len(terms) / side.size if len(terms) >= _MIN_MENTIONS else 0
    subject = Counter(terms.values()).most_common(1)[0][0] if terms else None
    if weighty and share >= (_ABOUT_WITH_HINTED_PATH if find(domain.hints, file.name) else _ABOUT):
        yield 0, f"the file is about '{subject}'"
    for line, hint in hints.items():
        others = [word for word in in_name if word[:4] != hint[:4]]  # `price` in prices.py is one sign
        if share >= _ABOUT_WITH_HINTED_LINE:
            yield line, f"names '{hint}' in a file about '{subject}'"
        elif others:
            yield line, f"names '{hint}', and the path names '{others[0]}'"
        elif near := side.beside(line, terms):
            yield line, f"names '{hint}' beside line {near[0]}, which names '{terms[near[0]]}'"
