"""What a hook's command runs, as far as reading can tell. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from loopd.agents.hook_format import HookFormat
from loopd.agents.rule_files import texts
from loopd.doctor.files import Files

SCRIPT_SUFFIX = r"\.(?:sh|bash|py|[cm]?[jt]s|rb|ps1)"
MAX_COMMAND = 20_000
MAX_HELPERS = 50

_PROJECT = re.compile(
    r"\$\{\w+_PROJECT_DIR(:-[^{}]*)?\}|\$\w+_PROJECT_DIR|\$PWD"
    r"|\$\(git rev-parse --show-toplevel[^()]*\)"
)
_INTERPRETER = r"(ba|z)?sh|python[\d.]*|node|bun|tsx|ruby|pwsh|uv|run|source|\."
_PREFIX = r"\w+=.*|env|exec|timeout|\d+s?|then|else|do|\{"
_COMMENT = re.compile(r'(?m)^[ \t]*(#|//|/?\*[ *]).*|[ \t]# .*|^[ \t]*"""[\s\S]*?"""')


class Script(NamedTuple):
    path: str
    is_direct: bool
    """Whether it is started by itself, with no interpreter before it."""
    has_arguments: bool


@dataclass(frozen=True)
class Hook:
    form: HookFormat
    files: Files
    event: str
    handler: dict[str, Any]
    command: str

    def option(self, name: str) -> Any:
        """A handler's setting, if the agent heeds it."""
        if self.form.protocol and name in self.form.protocol.options:
            return self.handler.get(name)
        return None

    @cached_property
    def line(self) -> str:
        """The command, with any arguments that are listed apart."""
        arguments = [f'"{each}"' for each in texts(self.option("args"))]
        return " ".join([self.command, *arguments])[:MAX_COMMAND]

    @cached_property
    def scripts(self) -> list[Script]:
        """Those that it starts by a path within the repository, there or not."""
        scripts = []
        for words in _simple_commands(_PROJECT.sub(".", self.line)):
            if words[0] == "cd" and words[1:] != ["."]:
                break
            if script := self._script(words):
                scripts.append(script)
        return scripts

    @cached_property
    def code(self) -> dict[str, str]:
        """The text of each script without its comments, and under "" the command's."""
        code = {"": self.line}
        for script in self.scripts:
            code[script.path] = self._code_of(script.path)
        return code

    @cached_property
    def all_code(self) -> str:
        """With the scripts that those name or import, which may do what they do not."""
        code = dict(self.code)
        pending = list(code)
        for path in pending:
            for helper in self._helpers(path, code[path]):
                if helper not in code and len(code) < MAX_HELPERS:
                    code[helper] = self._code_of(helper)
                    pending.append(helper)
        return "\n".join(code.values())

    def _code_of(self, path: str) -> str:
        return _COMMENT.sub("", self.files.text(path))

    def _helpers(self, path: str, code: str) -> Iterator[str]:
        for word in re.findall(r"[\w.-]+", code):
            if re.search(f"{SCRIPT_SUFFIX}$", word):
                yield from self.files.named(word)
        for line in re.findall(r"(?m)^[ \t]*(?:from|import) .*|require\(.*", code):
            for module in re.findall(r"[\w-]+", line):
                yield from self.files.named(module + posixpath.splitext(path)[1])

    def _script(self, words: list[str]) -> Script | None:
        is_direct = True
        for index, word in enumerate(words):
            if re.fullmatch(_INTERPRETER, posixpath.basename(word)):
                is_direct = False
            elif re.fullmatch(r"[\w.][\w. -]*/[\w./ -]+", word):
                return self._located(word, is_direct, has_arguments=index + 1 < len(words))
            elif word == "-c" or not re.fullmatch(f"{_PREFIX}|-.*", word):
                break
        return None

    def _located(self, word: str, is_direct: bool, has_arguments: bool) -> Script | None:
        for folder in (self.handler.get("cwd", "."), ".", ".agents"):
            path = posixpath.normpath(f"{folder}/{word}")
            if self.files.real(path):
                return Script(path, is_direct, has_arguments)
        path = posixpath.normpath(word)
        # A program with no suffix, or in an ignored folder, is one that a build makes.
        if re.search(f"{SCRIPT_SUFFIX}$", path) and not self.files.is_installed(path):
            return Script(path, is_direct, has_arguments)
        return None


def _simple_commands(line: str) -> Iterator[list[str]]:
    """The words of each. A line that a shell could not split has none."""
    lexer = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return
    words: list[str] = []
    for token in [*tokens, ";"]:
        if not re.fullmatch("[;&|]+", token):
            words.append(token)
        elif words:
            yield words
            words = []
