"""Which sensitive domains a change touches, and where."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from loopd.change import Change
from loopd.config import pattern
from loopd.config.domain import Domain
from loopd.config.policy import Policy
from loopd.policy.changed_file import ChangedFile, read
from loopd.policy.outline import IMPORT, NAMESPACE, Side
from loopd.policy.vocabulary import Found, find, fold, split

MAX_HITS = 5
"""For each file and domain."""

# The share of a file's lines that must name a term for the file to be about it.
_ABOUT = 0.3
_ABOUT_WITH_HINTED_LINE = 0.12
_ABOUT_WITH_HINTED_PATH = 0.1
_MIN_MENTIONS = 3
# Up to this many lines, a file has one job, and what it imports says which.
_SHORT_FILE = 100


class Hit(NamedTuple):
    domain: str
    path: str
    line: int
    """0 for the whole file."""
    reason: str
    """Quotes the policy's words, never the file's values."""
    removed: bool = False
    """The line is in the old text."""


def detect(changes: Sequence[Change], policy: Policy) -> list[Hit]:
    hits: list[Hit] = []
    for file in read(changes):
        for name, domain in policy.domains.items():
            if not policy.excepts(name, file.change.path):
                hits += islice(_once_a_line(_hits(name, domain, file)), MAX_HITS)
    return hits


def unmatched(paths: Sequence[str], files: Iterable[str]) -> list[str]:
    """The globs that match none of the files."""
    folded = [fold(file) for file in files]
    return [glob for glob in paths if not _listed([glob], folded)]


def _listed(globs: Iterable[str], folded: Iterable[str]) -> bool:
    return any(pattern.globs(tuple(map(fold, globs))).match_files(folded))


def _once_a_line(hits: Iterable[Hit]) -> Iterator[Hit]:
    seen = set()
    for hit in hits:
        if (hit.line, hit.removed) not in seen:
            seen.add((hit.line, hit.removed))
            yield hit


def _hits(name: str, domain: Domain, file: ChangedFile) -> Iterator[Hit]:
    path = file.change.path
    if name == "opaque" and file.change.opaque:
        yield Hit(name, path, 0, f"its lines do not tell the whole change: {file.change.opaque}")
    # To show a person's data or hide a button is a decision. To show an amount moves no money.
    shows_money = name == "payments" and file.only_displays
    if reason := _by_path(domain, file, weak=file.inert or file.shallow or shows_money):
        yield Hit(name, path, 0, reason)
    if shows_money:
        domain = domain.model_copy(update={"terms": [], "hints": []})
    for side in file.new, file.old:
        for line, reason in _by_lines(domain, file, side) if side.changed or side.working else ():
            yield Hit(name, path, line, reason, side is file.old)


def _by_path(domain: Domain, file: ChangedFile, weak: bool) -> str | None:
    if domain.paths and _listed(domain.paths, [fold(file.change.path).replace("\n", " ")]):
        return "the policy lists this path"
    found = list(find(domain.words, file.name).values())
    if file.kind in ("code", "template", "test") and not weak:
        found += _named(domain, file.name).values()
    elif file.kind in ("code", "test") or (file.kind == "template" and not file.inert):
        # What is a comment is a guess, so nothing passes as harmless in a place called just `payments`.
        *places, name = file.name.split(b"/")
        places += [] if file.is_page else [name.partition(b".")[0]]
        found += [word for word in _named(domain, b"\n".join(places)).values() if word.encode() in places]
    return f"the path names '{found[0]}'" if found else None


def _named(domain: Domain, text: bytes) -> Found:
    return find(domain.terms, text) | find(domain.packages, text, inflect=False)


def _by_lines(domain: Domain, file: ChangedFile, side: Side) -> Iterator[tuple[int, str]]:
    if domain.words:
        yield from _in_or_around(find(domain.words, side.words), side, side.changed)
    if file.inert or not (domain.terms or domain.hints or domain.packages or domain.patterns):
        return
    packages = find(domain.packages, side.code_words, inflect=False)
    yield from _by_dependency(packages, side)
    if file.kind == "listing":
        return
    if file.shallow:
        yield from _by_itself(domain, file, side)
        return
    terms, changed = find(domain.terms, side.code_words), side.working
    terms = {line: word for line, word in terms.items() if not NAMESPACE.match(side.lines[line - 1])}
    if file.kind == "test":
        # A test of anything signs in and fills a cart: only what it defines says what it is about.
        terms = {line: word for line, word in terms.items() if side.defines(line)}
        changed = list(filter(side.defines, changed))
    telling = [line for line in side.working if line in terms or not file.is_plain_markup(side, line)]
    yield from _in_or_around(terms, side, telling)
    if file.kind != "manifest":
        yield from _by_pattern(domain.patterns, side, changed)
    if changed and file.kind == "code":
        yield from _by_subject(domain, file, side, terms | packages)


def _by_itself(domain: Domain, file: ChangedFile, side: Side) -> Iterator[tuple[int, str]]:
    edited = file.edited(side)
    lines = list(edited)
    for index, word in find(domain.terms, split("\n".join(edited.values()))).items():
        yield lines[index - 1], f"names '{word}'"
    if file.kind != "code":
        yield from _by_pattern(domain.patterns, side, lines)


def _in_or_around(found: Found, side: Side, changed: Sequence[int]) -> Iterator[tuple[int, str]]:
    yield from ((line, f"names '{found[line]}'") for line in changed if line in found)
    openers = side.within(found)
    for opener, line in {openers[line]: line for line in reversed(changed) if line in openers}.items():
        if line not in found:
            yield line, f"inside the block at line {opener}, which names '{found[opener]}'"
    guarded = side.conditions(found)
    for line in changed:
        if line in guarded:
            yield line, f"decides on line {guarded[line]}, which names '{found[guarded[line]]}'"


def _by_dependency(packages: Found, side: Side) -> Iterator[tuple[int, str]]:
    for line in side.working if packages else ():
        if line in packages:
            yield line, f"names '{packages[line]}'"
        elif line - 1 in packages and "version" in side.lines[line - 1]:
            yield line, f"sets the version of '{packages[line - 1]}'"
    for line, package in packages.items() if side.working and side.size <= _SHORT_FILE else ():
        if IMPORT.match(side.lines[line - 1]):
            yield 0, f"the file imports '{package}'"


def _by_pattern(patterns: Sequence[str], side: Side, changed: list[int]) -> Iterator[tuple[int, str]]:
    text = pattern.plain("\n".join(side.lines[line - 1] for line in changed))
    for each in patterns:
        name = next(iter(pattern.regex(each).groupindex), b"a_pattern_of_the_policy").decode()
        for match in islice(pattern.matches(each, (), text), MAX_HITS):
            yield changed[match.first - 1], f"looks like {name.replace('_', ' ')}"


def _by_subject(domain: Domain, file: ChangedFile, side: Side, terms: Found) -> Iterator[tuple[int, str]]:
    """Evidence that is too weak alone: everyday words, and what the rest of the file is about."""
    *folders, name = file.name.split(b"/")
    stem = name.partition(b".")[0]
    in_path = list(find(domain.hints, b"\n".join([stem, *folders[-3:]])).values())
    if in_path[:1] == [stem.decode()]:
        yield 0, f"the file is called '{in_path[0]}'"
    share = len(terms) / side.size if len(terms) >= _MIN_MENTIONS else 0
    subject = Counter(terms.values()).most_common(1)[0][0] if terms else None
    if share >= (_ABOUT_WITH_HINTED_PATH if find(domain.hints, file.name) else _ABOUT):
        yield 0, f"the file is about '{subject}'"
    hints = find(domain.hints, side.code_words)
    for line in filter(hints.__contains__, side.working):
        hint = hints[line]
        others = [word for word in in_path if word[:4] != hint[:4]]  # `price` in prices.py is one sign
        if share >= _ABOUT_WITH_HINTED_LINE:
            yield line, f"names '{hint}' in a file about '{subject}'"
        elif others:
            yield line, f"names '{hint}', and the path names '{others[0]}'"
        elif near := side.beside(line, terms):
            yield line, f"names '{hint}' beside line {near[0]}, which names '{terms[near[0]]}'"
