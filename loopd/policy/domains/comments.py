"""Emptying the comments of the common languages. What might be code stays."""

import re


def _after_code(mark: str) -> str:
    code = r"""(?:[^'"`\n#/]++|"[^"\\\n]*+"|'[^'\\\n]*+'|/(?!/))*+"""
    return rf"^(?=.* {mark} )(?P<code>{code})(?<= ){mark} [^\r\n{{}}<>?\u2028\u2029]*+$"


_HASH = r"^[ \t]*+#(?!\{|##$|include)[^\r\n]*|" + _after_code("#")
_SLASHES = (
    r"^[ \t]*+(?://(?:(?!\?>)[^\r\n\u2028\u2029])*+|/\*(?:[^*\n]|\*(?!/)|\n(?=[ \t]*+\*))*+\*/"
    r"|/\*++\n(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/)|" + _after_code("//")
)
_BY_PATH = {
    r"\.py$": _HASH + r'|(?<=:\n)[ \t]++"""(?:[^"]|"(?!""))*+"""(?=\n)',
    r"(^|/)(package|composer)\.json$": (
        r'^[ \t]*+"(?:email" ?: "[^" \n]*+|(?:author|description|homepage)" ?: "[^"\n]*+)",?$'
    ),
    r"\.(xml|xsd|xaml|csproj|props|config)$": r"^[ \t]*+<!--(?:[^<-]++|-(?!->)|<(?!!--))*+-->",
    r"\.php$": r"^[ \t]*+# (?:(?!\?>)[^\r\n])*+|" + _SLASHES,
    r"\.sql$": r"^[ \t]*+(?:--|#(?![>-]))[^\r\n]*",
    r"\.(rb|rake|ini|htaccess|sh|ya?ml|toml|exs?|p[lm]|tf|env([.-]\w+)?|conf"
    r"|graphql|gql|coffee)$|(Dockerfile|Makefile|Gemfile|requirements[\w./-]{0,99}\.txt)$": _HASH,
    r"\.([cm]?[jt]sx?|java|kts?|scala|go|rs|cs|groovy|module|vue|svelte|swift|dart|gradle)$"
    r"|\.(c|h|cc|[ch]pp)$": _SLASHES,
}
# PHP frameworks run annotations, such as @IsGranted, that are written in comments, and Go reads some too.
_IS_READ = re.compile(r"\* @[A-Z]\w|//go:|// \+build")


def without_comments(path: str, text: str) -> str:
    """Lines keep their numbers."""
    for paths, comment in _BY_PATH.items():
        if re.search(paths, path):
            return re.sub(comment, _emptied, text, flags=re.MULTILINE)
    return text


def _emptied(comment: re.Match[str]) -> str:
    if _IS_READ.search(comment[0]):
        return comment[0]
    return (comment.groupdict().get("code") or "").rstrip() + "\n" * comment[0].count("\n")
