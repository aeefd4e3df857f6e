"""Signs that are too weak alone: everyday words, and what the rest of a file is about."""

import re
from collections import Counter
from collections.abc import Iterator

from loopd.config.domain import Domain
from loopd.policy.domains.changed_file import ChangedFile
from loopd.policy.domains.outline import Side
from loopd.policy.domains.sign import WHOLE_FILE, Sign
from loopd.policy.domains.vocabulary import Found, find, find_by_line

# The share of a file's lines that must name a term for the file to be about it.
_ABOUT = 0.3
_ABOUT_WITH_HINTED_LINE = 0.12
_ABOUT_WITH_HINTED_PATH = 0.1
_MIN_MENTIONS = 3
_NEAR_FOLDERS = 3
_SETS_A_RULE = re.compile(r"\b(if|unless|\d+|true|false)\b|[!=]=", re.IGNORECASE)


def signs(domain: Domain, file: ChangedFile, side: Side, terms: Found) -> Iterator[Sign]:
    if not (domain.hints or terms):
        return
    *folders, name = file.name.split(b"/")
    stem = name.partition(b".")[0]
    places = b"\n".join([stem, *folders[-_NEAR_FOLDERS:]])
    in_path = list(find(domain.hints, places).values())
    hints = find_by_line(domain.hints, {n: side.line(n) for n in side.working})
    rules = [n for n in side.working if _SETS_A_RULE.search(side.line(n))]

    if stem.decode() in in_path and (rules or hints):
        yield Sign(WHOLE_FILE, f"the file is called '{stem.decode()}'")
    if rules:
        yield from _in_hinted_functions(domain, side, rules)

    subject, share = _subject(terms, side)
    enough = _ABOUT
    if find(domain.hints, file.name):
        enough = _ABOUT_WITH_HINTED_PATH
    if share >= enough:
        yield Sign(WHOLE_FILE, f"the file is about '{subject}'")

    for line, hint in hints.items():
        # `price` in prices.py is one sign, not two.
        others = [word for word in in_path if word[:4] != hint[:4]]
        if share >= _ABOUT_WITH_HINTED_LINE:
            yield Sign(line, f"names '{hint}' in a file about '{subject}'")
        elif others:
            yield Sign(line, f"names '{hint}', and the path names '{others[0]}'")
        elif near := side.beside(line, terms):
            term = terms[near[0]]
            yield Sign(line, f"names '{hint}' beside line {near[0]}, which names '{term}'")


def _in_hinted_functions(domain: Domain, side: Side, rules: list[int]) -> Iterator[Sign]:
    found = find_by_line(domain.hints, side.functions)
    hinted = {n: hint for n, hint in found.items() if hint == side.functions[n]}
    inside = side.within(hinted)
    for line in rules:
        if opener := inside.get(line):
            yield Sign(line, f"inside a function whose name ends in '{hinted[opener]}'")


def _subject(terms: Found, side: Side) -> tuple[str, float]:
    """The file's commonest term, and the share of its lines that name any."""
    if len(terms) < _MIN_MENTIONS:
        return "", 0
    commonest, _ = Counter(terms.values()).most_common(1)[0]
    return commonest, len(terms) / side.size
