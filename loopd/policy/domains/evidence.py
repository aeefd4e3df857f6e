"""The signs that a change to one file is about one domain.

docs/reference/domains.md has an example of each.
"""

from collections.abc import Iterator, Sequence

from loopd.config import pattern
from loopd.config.domain import Domain
from loopd.policy.domains import hints
from loopd.policy.domains.changed_file import ChangedFile
from loopd.policy.domains.outline import CONDITION, IMPORT, NAMESPACE, Side
from loopd.policy.domains.sign import WHOLE_FILE, Sign
from loopd.policy.domains.vocabulary import Found, find, find_by_line

# Up to this many lines, a file has one job, and what it imports says which.
_SHORT_FILE = 100
# The lines just under `if is_admin` are its answer.
# Further down is the ordinary work that it guards.
_ANSWER_LINES = 3


def in_path(domain: Domain, file: ChangedFile) -> Iterator[Sign]:
    found = find(domain.words, file.name)
    if not found and file.has_effect:
        found = find(domain.all_terms, file.name)
        found |= find(domain.packages, file.name, inflect=False)
    for word in found.values():
        yield Sign(WHOLE_FILE, f"the path names '{word}'")


def in_text(domain: Domain, file: ChangedFile, side: Side) -> Iterator[Sign]:
    """The strongest signs come first. A line may have several."""
    for identifier in side.changed_identifiers:
        if identifier.kind in domain.identifiers and file.counts(identifier):
            yield Sign(identifier.line, f"holds {identifier.name}")
    if domain.words and side.changed:
        words = find(domain.words, side.words)
        yield from _named(words, side.changed)
        yield from _inside(side.within(words), words, side.changed)
        yield from _deciding(words, side, side.changed)
    if not (file.has_effect and side.working):
        return
    packages = find(domain.packages, side.code_words, inflect=False)
    yield from _dependencies(packages, side)
    if file.kind == "listing":
        return
    terms = _terms(domain, file, side)
    yield from _named(terms, side.working)
    yield from _around(domain, terms, file, side)
    if file.kind == "test":
        return
    yield from _patterns(domain.patterns, side)
    yield from _contents(domain.contents, side)
    yield from hints.signs(domain, file, side, terms | packages)


def _terms(domain: Domain, file: ChangedFile, side: Side) -> Found:
    found = find(domain.all_terms, side.code_words)
    found = {n: word for n, word in found.items() if not NAMESPACE.match(side.line(n))}
    if file.kind == "test":
        # A test of anything signs in and fills a cart.
        # Only what it defines says what it is about.
        return {n: word for n, word in found.items() if side.defines(n)}
    return found


def _named(found: Found, changed: Sequence[int]) -> Iterator[Sign]:
    for line in changed:
        if line in found:
            yield Sign(line, f"names '{found[line]}'")


def _around(domain: Domain, terms: Found, file: ChangedFile, side: Side) -> Iterator[Sign]:
    if not terms:
        return
    heads = find_by_line(domain.all_terms, {n: side.head(n) for n in terms})
    openers = side.within(heads) | _answers(terms, file, side)
    yield from _inside(openers, terms | heads, side.working)
    annotated = side.annotated(heads)
    for line in side.working:
        if target := annotated.get(line):
            yield Sign(line, f"annotates line {target}, which names '{heads[target]}'")
    yield from _deciding(terms, side, side.working)


def _answers(terms: Found, file: ChangedFile, side: Side) -> dict[int, int]:
    """The lines just under a term, and those that move in or out of its condition."""
    moved = set(side.working) - set(file.fresh_lines(side))
    found = {}
    for line, opener in side.within(terms).items():
        is_near = side.distance(opener, line) <= _ANSWER_LINES
        if is_near or (line in moved and CONDITION.match(side.line(opener))):
            found[line] = opener
    return found


def _inside(openers: dict[int, int], found: Found, changed: Sequence[int]) -> Iterator[Sign]:
    for line in changed:
        if opener := openers.get(line):
            reason = f"inside the block at line {opener}, which names '{found[opener]}'"
            yield Sign(line, reason)


def _deciding(found: Found, side: Side, changed: Sequence[int]) -> Iterator[Sign]:
    conditions = side.conditions(found)
    for line in changed:
        if target := conditions.get(line):
            yield Sign(line, f"decides on line {target}, which names '{found[target]}'")


def _dependencies(packages: Found, side: Side) -> Iterator[Sign]:
    if not packages:
        return
    for line in side.working:
        if line in packages:
            yield Sign(line, f"names '{packages[line]}'")
        elif line - 1 in packages and "version" in side.line(line):
            yield Sign(line, f"sets the version of '{packages[line - 1]}'")
    if side.size > _SHORT_FILE:
        return
    for line, package in packages.items():
        if IMPORT.match(side.line(line)):
            yield Sign(WHOLE_FILE, f"the file imports '{package}'")


def _patterns(patterns: Sequence[str], side: Side) -> Iterator[Sign]:
    text = pattern.plain("\n".join(side.line(n).strip() for n in side.working))
    for each in patterns:
        for match in pattern.matches(each, (), text):
            yield Sign(side.working[match.first - 1], f"looks like {_meaning(each)}")


def _contents(patterns: Sequence[str], side: Side) -> Iterator[Sign]:
    for each in patterns:
        if pattern.regex(each).search(pattern.plain(side.code)):
            yield Sign(WHOLE_FILE, f"the file holds {_meaning(each)}")


def _meaning(text: str) -> str:
    """What a pattern finds, as the name of its first group says."""
    for name in pattern.regex(text).groupindex:
        return str(name.decode().replace("_", " "))
    return "a pattern of the policy"
