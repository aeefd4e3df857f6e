"""Lines of code as tokens that are the same however the code is formatted and its messages are worded."""

import re
from collections.abc import Iterable

_TOKEN = re.compile(
    r"""\\. | "(?:[^"\\]|\\.){0,1000}+" | '(?:[^'\\]|\\.){0,1000}+' | `[^`]{0,1000}+`
    | /(?![\s/*])(?:[^/\\]|\\.){1,200}+/ | \w++ | [-+*%<>=!&|]++ | \s++ | \S""",
    re.VERBOSE,
)
# The languages in which each of these means nothing. In any other, it counts.
_BRACES = "java|cs|php|json|xml|[cm]?[jt]sx?|vue|svelte"
_FREE_LINES = re.compile(_BRACES)
_FREE_INDENT = re.compile(rf"{_BRACES}|rb|go|exs?|sql|sh|html|erb|twig")
_FREE_SPACES = re.compile(rf"{_BRACES}|rb|go|exs?|sql|py")
_FREE_QUOTES = re.compile("php|[cm]?[jt]sx?|vue|svelte|rb|py|ya?ml|erb|twig")

_END_OF_HEREDOC = re.compile(r"\s++[A-Z_]++;?")
_ENDS_AT_THE_LINE = re.compile(r"//|#|\breturn$")
_MESSAGE = re.compile(
    r"""^['"]|raise|throw|\blog(?!in)|print|flash|message|error|exception|warn|label|title|descri|help|text""",
    re.IGNORECASE,
)
_SENTENCE = re.compile(
    r"^(?!(?i:select|update|insert|delete|grant|revoke|alter|drop|where|and|or|order) )(?=[A-Za-z ]*? [a-z])"
    r"[A-Z][a-z']*+(?:[,.:!?]? [A-Za-z'-]++(?![\w@(/]|\.\w)){2,}+[ ,.:!?]*+"
)
_TRANSLATED = re.compile(r"""\b(?:[t_]|__|trans|gettext|[Tt]r)\((?:'[^'\\{$]*+'|"[^"\\{$]*+")\)""")


def tokens(lines: Iterable[str], suffix: str) -> list[str]:
    free_lines = _FREE_LINES.fullmatch(suffix)
    found: list[str] = []
    comma_ends_line = False
    for line in lines:
        if not _FREE_INDENT.fullmatch(suffix) or _END_OF_HEREDOC.fullmatch(line):
            found.append(line.removesuffix(line.lstrip()))
        code = line.strip()
        if comma_ends_line and code[0] in ")]}":
            found.pop()
        found += _line(code, suffix)
        if not free_lines or _ENDS_AT_THE_LINE.search(code):
            found.append("\n")
        comma_ends_line = found[-1] == ","
    return found


def _line(code: str, suffix: str) -> list[str]:
    is_message = _MESSAGE.search(code) and "==" not in code and "!=" not in code
    found = []
    for token in _TOKEN.findall(_TRANSLATED.sub("''", code) if is_message else code):
        if len(token) > 1 and token[0] in "'\"`":
            same_in_either = _FREE_QUOTES.fullmatch(suffix) and not re.search(r"[$\\{`]", token)
            text = _SENTENCE.sub("", token[1:-1]) if is_message else token[1:-1]
            found.append(("'" if same_in_either else token[0]) + text)
        elif not (token.isspace() and _FREE_SPACES.fullmatch(suffix)):
            found.append(token)
    return found
