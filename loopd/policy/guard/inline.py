"""The commands that a short Python, JavaScript, Ruby, Perl or PHP program amounts to."""

import re
from collections.abc import Iterator

from loopd.policy.shell.programs import WRAPPERS, program, unwrap
from loopd.policy.shell.syntax import unescape
from loopd.policy.shell.trace import Call, Trace

_INTERPRETERS = {"python", "node", "nodejs", "bun", "deno", "tsx", "ts-node", "ruby", "perl", "php"}
_STRING = r"""(?s:'{3}.*?'{3}|"{3}.*?"{3})|'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|`[^`]*+`"""
_ACTIONS = {
    "tree": r"rmtree|remove_(?:tree|dir|entry\w*)|removedirs|rm(?:_rf?)?|rimraf|(?:rm|remove|emptyDir)Sync",
    "file": r"unlink(?:Sync)?|rmdir(?:Sync)?|rm_f|(?:os|Deno|fs)\.remove|File\.delete",
    "shell": r"system|[pP]open|exec(?:File)?(?:Sync)?|spawn(?:Sync)?|shell_exec|run|call|check_\w+",
    "sql": r"execute(?:script)?|query",
}
_ARGUMENTS = r"\((?:[^()]|\([^()]{0,300}+\)){0,300}+|[\0$g][^;\n]{0,300}"  # In brackets, or bare as in Perl.
_HOME = r"^HOME$|^[$#]?(?:ENV)?\{[^}]{0,40}(?i:home)[^/]*"
_MODULES = {"fs", "fs/promises", "node:fs", "os", "path", "child_process"}
_FOLDERS = {
    **dict.fromkeys(["home", "homedir", "HOME"], "~"),
    **dict.fromkeys(["__dirname", "cwd", "getcwd"], "."),
    **dict.fromkeys(["tmpdir", "gettempdir", "mkdtemp", "mkdtempSync"], "/tmp/FILE"),
}


def calls(call: Call) -> Iterator[Call]:
    name = program(call.argv[0])
    if name not in _INTERPRETERS:
        return
    pairs = zip(call.argv, call.argv[1:], strict=False)
    given = [arg for before, arg in pairs if re.fullmatch(r"-\w*[ceEpr]|--eval|--print|eval", before)]
    runs_file = (unwrap(WRAPPERS["python"], call.argv[1:]) or (None, []))[1] and name in WRAPPERS
    if not (source := call.files if runs_file else "\n".join(given) or call.stdin or call.files):
        return
    code = _Code(source)
    yield Call(["inline-code"], call.cwd, code.text)
    for kind, strings in code.actions(backticks=name in ("ruby", "perl", "php")):
        if kind == "shell":
            yield from Trace(" ".join(_quoted(strings)), call.cwd).calls
        elif kind == "sql":
            yield Call(["sql", *strings, *re.findall(":memory:", source)[:1]], call.cwd)
        else:
            yield Call(["rm", "-r" if kind == "tree" else "-f", "--", "/".join(strings[:2])], call.cwd)


def _quoted(strings: list[str]) -> list[str]:
    """A first string with spaces is a script. Any later one is a single argument."""
    return strings[:1] + ["'" + each.replace("'", "") + "'" for each in strings[1:]]


class _Code:
    """Source whose strings are replaced by their numbers, so that quoted text is never read as code."""

    def __init__(self, source: str) -> None:
        self.strings: list[str] = []
        self.text = re.sub(rf"{_STRING}|(?:^|(?<=\s))(?:#|//).*", self.hide, source)
        bindings = re.findall(r"\b(\w++)(?: *=(?![=>])| in | of )(?=([^;\n]{1,200}))", self.text)
        self.names = dict(reversed(bindings))

    def hide(self, found: re.Match[str]) -> str:
        self.strings.append(found[0])
        return f"\0{len(self.strings) - 1}\0" if found[0][0] in "'\"`" else ""

    def actions(self, backticks: bool) -> Iterator[tuple[str, list[str]]]:
        yield from (("shell", [each[1:-1]]) for each in self.strings if backticks and each[0] == "`")
        for kind, names in _ACTIONS.items():
            for found in re.finditer(rf"\b(?:{names})\b *({_ARGUMENTS})", self.text):
                subject = found[1]
                if kind != "shell" and re.match(r"\((?:$|\w+=)", subject):  # As in Path(...).unlink().
                    before = self.text[max(found.start() - 200, 0) : found.start()]
                    subject = re.split(r"[;\n\[]|: ", before)[-1]
                if strings := list(self.literals(subject, set())):
                    yield kind, strings

    def literals(self, expression: str, seen: set[str]) -> Iterator[str]:
        """The strings in an expression, through the variables that it names."""
        for number, name in re.findall(r"\0(\d+)\0|\b([A-Za-z_]\w*+)(?!=)", expression):
            if number:
                string = self.strings[int(number)]
                text = re.sub(_HOME, "~", unescape(string.strip(string[0])))
                yield from [] if text in _MODULES else [text]
            elif name in self.names and name not in seen and len(seen) < 10:
                seen.add(name)
                yield from self.literals(self.names[name], seen)
            elif name in _FOLDERS:
                yield _FOLDERS[name]
