"""Which changed lines can alter what a file does: not those that only format, comment or reword it."""

import re
from collections import Counter, defaultdict
from itertools import chain

from loopd.change import Change
from loopd.policy.outline import Side
from loopd.policy.vocabulary import normalised

_STRING = r""""(?:[^"\\]|\\.){0,1000}+"|'(?:[^'\\]|\\.){0,1000}+'|`[^`]{0,1000}+`"""
_TOKEN = re.compile(rf"{_STRING}|\w++|[-+*/%<>=!&|]++|\s++|\S")
# Where line ends, indentation and the spaces between tokens mean nothing. In any other file they count.
_FREE_LINES = r"java|cs|php|json|xml|[cm]?[jt]sx?|vue|svelte"
_FREE_INDENT = rf"{_FREE_LINES}|rb|go|exs?|sql|sh|html|erb|twig"
_FREE_SPACES = rf"{_FREE_LINES}|rb|go|exs?|sql|py"
_END_OF_HEREDOC = re.compile(r"\s++[A-Z_]++;?")
_SENTENCE = re.compile(
    r"^(?!(?i:select|update|insert|delete|grant|revoke|alter|drop) )(?=[A-Za-z ]*? [a-z])"
    r"[A-Z][a-z']*+(?:[,.:!?]? [A-Za-z'-]++(?![\w@(/]|\.\w)){2,}+[ ,.:!?]*+"
)
_TRANSLATED = re.compile(r"""\b(?:[t_]|__|trans|gettext|[Tt]r)\((?:'[^'\\{$]*+'|"[^"\\{$]*+")\)""")
# Not Python's imports, which may be there for what they do.
_BINDS_A_NAME = re.compile(r"import [^'\"]* from |(import|use|using) [\w\\.]++;")
_NAME = re.compile(r"import [^'\"]*+$|import [^'\"]* from |from \S++ import |(use|using) [\w\\.]++;")
_NAME = re.compile(r"\w++(?:(?:\??\.|->|::|\[['\":]|-)\w++)*+")


def sides(change: Change) -> tuple[Side, Side]:
    """The file after and before the change, each with its working lines."""
    new = Side(change.path, change.new or "", change.added if change.new else [])
    old = Side(change.path, change.old or "", change.removed if change.old else [])
    hunks: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for half, side in enumerate((new, old)):
        for count, line in enumerate(side.changed):
            if side.lines[line - 1].strip():
                hunks[line - count][half].append(line)  # both halves have as many unchanged lines above
    for added, removed in hunks.values():
        if _differ(new, added, old, removed):
            new.working += added
            old.working += removed
    # Quotes put around a line make a comment of it, and leave it out of the diff.
    for after, before in zip(_unchanged(new), _unchanged(old), strict=False):
        if new.lines[after - 1].strip() != old.lines[before - 1].strip():
            new.working.append(after)
            old.working.append(before)
    for side in new, old:
        side.working = sorted(line for line in side.working if side.lines[line - 1].strip())
    return new, old


def _unchanged(side: Side) -> list[int]:
    return sorted(set(range(1, len(side.lines) + 1)) - set(side.changed)) if side.text else []


def fresh_names(side: Side, other: Side) -> dict[int, str]:
    """For each working line, the names that this side has more often than the other."""
    ours, theirs = (
        {n: _NAME.findall(normalised(each.lines[n - 1])) for n in each.working} for each in (side, other)
    )
    extra = Counter(chain(*ours.values())) - Counter(chain(*theirs.values()))
    return {line: " ; ".join(name for name in names if name in extra) for line, names in ours.items()}


def _differ(new: Side, added: list[int], old: Side, removed: list[int]) -> bool:
    if not added:
        return not (new.text and all(_BINDS_A_NAME.match(old.lines[line - 1]) for line in removed))
    return not removed or _tokens(new, added) != _tokens(old, removed)


def _tokens(side: Side, lines: list[int]) -> list[str]:
    suffix = "sh" if re.match(r"#!.*\b(ba)?sh$", side.text, re.MULTILINE) else side.path.rpartition(".")[2]
    free_lines, free_indent, free_spaces = (
        re.fullmatch(each, suffix) for each in (_FREE_LINES, _FREE_INDENT, _FREE_SPACES)
    )
    tokens: list[str] = []
    for line in (side.lines[number - 1] for number in lines):
        if not free_indent or _END_OF_HEREDOC.fullmatch(line):
            tokens.append(line.removesuffix(line.lstrip()))
        for token in _TOKEN.findall(_TRANSLATED.sub("''", line.strip())):
            if token in ")]}" and tokens[-1:] == [","] and free_lines:
                tokens.pop()
            if not (free_spaces and token.isspace()):
                tokens.append(_literal(token) if len(token) > 1 and token[0] in "'\"`" else token)
        if not free_lines or "//" in line or "#" in line:
            tokens.append("\n")
    return tokens


def _literal(string: str) -> str:
    """One spelling for a string in either quotes, and for all the wordings of the sentence that starts it."""
    quote = string[0] if re.search(r"[$\\{`]", string) else "'"
    return quote + _SENTENCE.sub("", string[1:-1])
