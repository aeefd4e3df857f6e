"""Follows a script through its variables, directories, pipes and wrappers. Every branch counts as taken."""

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from loopd.policy.shell import programs
from loopd.policy.shell.programs import locate, operands, program
from loopd.policy.shell.syntax import BREAK, Command, Parser, Piece, Word

MAX_COMMANDS = 20_000
MAX_CHARACTERS = 16 * 1024 * 1024


class Call(NamedTuple):
    argv: list[str]
    """An unknown variable stays as $NAME, and unknown output as $(...)."""
    cwd: str
    """Starts with $PWD while it is relative to where the script began."""
    stdin: str | None = None
    files: str = ""
    """What the script itself wrote to the files that `argv` names."""


class Trace:
    def __init__(self, script: str, cwd: str = "$PWD") -> None:
        self.calls: list[Call] = []
        self.writes: list[tuple[str, str | None]] = []
        """Each path that a redirection overwrites, with the new content if it is known."""
        self.flaws: list[str] = []
        """Why the trace may be incomplete."""
        self.files: dict[str, str | None] = {"/dev/null": ""}
        self.traps: list[str] = []
        self.functions: dict[str, list[Command]] = {}
        self.variables = ChainMap({"PWD": cwd, "0": "script", "BASH_SOURCE": "script"})
        self.steps = self.characters = 0
        try:
            self.source(script, None)
        except RecursionError:
            self.flaws.append("it is nested too deeply")
        except ValueError as error:
            self.flaws.append(str(error))

    @property
    def cwd(self) -> str:
        return self.variables["PWD"]

    def spend(self, text: str, steps: int = 0) -> str:
        self.steps, self.characters = self.steps + steps, self.characters + len(text)
        if self.steps > MAX_COMMANDS or self.characters > MAX_CHARACTERS:
            raise ValueError(f"it comes to over {MAX_COMMANDS:,} commands or 16 MiB")
        return text

    @contextmanager
    def subshell(self, arguments: list[str] | None = None) -> Iterator[None]:
        self.variables = self.variables.new_child()
        if arguments:
            self.variables.update({str(index): value for index, value in enumerate(arguments)})
            self.variables["@"] = self.variables["*"] = BREAK.join(arguments[1:])
        yield
        self.variables = self.variables.parents

    def source(self, script: str, stdin: str | None) -> str | None:
        earlier = len(self.traps)
        output = self.run(Parser(self.spend(script), self.flaws).script(), stdin)
        while len(self.traps) > earlier:
            self.script(self.traps.pop(earlier), [], None)
        return output

    def run(self, script: list[Command], stdin: str | None) -> str | None:
        outputs: list[str | None] = []
        for command in script:
            outputs.append(self.command(command, outputs.pop() if command.piped and outputs else stdin))
        return "".join(filter(None, outputs)) or (None if None in outputs else "")

    def command(self, command: Command, stdin: str | None) -> str | None:
        redirects = [(operator.lstrip("01&"), self.join(word)) for operator, word in command.redirects]
        for operator, target in redirects:
            if operator.startswith("<"):
                stdin = target if operator.startswith("<<") else self.read(target)
        self.spend(stdin or "", steps=1)
        output = self.compound(command, stdin) if command.keyword else self.simple(command.words, stdin)
        self.spend(output or "")
        for operator, target in redirects:
            if operator in (">", ">|", ">>"):
                path = locate(self.cwd, target.removeprefix("./"))
                self.writes += [] if operator == ">>" else [(path, output)]
                self.files[path], output = "" if path == "/dev/null" else output, ""
        return output

    def compound(self, command: Command, stdin: str | None) -> str | None:
        words = [each for word in command.words for each in self.expand(word)]
        if command.keyword == "function":
            self.functions[words[0]] = command.body
            return ""
        if command.keyword == "(":
            with self.subshell():
                return self.run(command.body, stdin)
        if command.keyword != "for" or not words[2:]:
            return self.run(command.body, stdin)
        outputs = []
        for value in words[2:]:
            self.variables[words[0]] = value
            outputs.append(self.run(command.body, stdin))
        return "".join(filter(None, outputs)) or None

    def simple(self, words: list[Word], stdin: str | None) -> str | None:
        start = next((index for index, word in enumerate(words) if not _assigns(word)), len(words))
        if start == len(words):
            for word in words:
                self.assign(self.join(word))
            return ""
        declares = words[start][0].text in ("export", "local", "declare", "readonly", "typeset")
        argv: list[str] = []
        for word in words[start:]:
            argv += [self.assign(self.join(word))] if declares and _assigns(word) else self.expand(word)
        before = {name: self.variables.get(name, f"${name}") for name in map(_assigns, words[:start])}
        self.simple(words[:start], None)
        output = self.call(argv, stdin) if argv else ""
        self.variables.update(before)
        return output

    def assign(self, assignment: str) -> str:
        name, _, value = assignment.partition("=")
        if name.endswith("+"):
            value = self.variables.get(name[:-1], "") + BREAK + value
        self.variables[name.removesuffix("+")] = self.spend(value)
        return assignment

    def call(self, argv: list[str], stdin: str | None) -> str | None:
        self.spend(" ".join(argv))
        name, args = program(argv[0]), argv[1:]
        given = "\n".join(filter(None, map(self.read, args))) if len(self.files) > 1 else ""
        self.calls.append(Call(argv, self.cwd, stdin, given))
        if argv[0] in self.functions:
            return self.function(argv, stdin)
        if name in programs.WRAPPERS:
            return self.wrapper(name, args, stdin)
        if "/" in argv[0] and re.match(r"(?!#!)|#!.*sh\b", script := self.read(argv[0]) or ""):
            self.script(script, argv, stdin)
        self.effects(name, args, stdin)
        return programs.printed(name, args, "" if args == ["/dev/null"] else given or stdin, self.cwd)

    def function(self, argv: list[str], stdin: str | None) -> str | None:
        body = self.functions.pop(argv[0])  # Out of reach meanwhile, so that recursion ends.
        with self.subshell(argv):
            output = self.run(body, stdin)
            assigned = {name: value for name, value in self.variables.maps[0].items() if name.isidentifier()}
        self.variables.update(assigned)
        self.functions[argv[0]] = body
        return output

    def effects(self, name: str, args: list[str], stdin: str | None) -> None:
        plain = operands(args)
        if name in ("cd", "pushd", "popd", "set-location"):
            back = name == "popd" or args == ["-"]
            target = self.variables.get("OLDPWD", "$OLDPWD") if back else (plain or ["~"])[0]
            self.variables.update(OLDPWD=self.cwd, PWD=self.spend(locate(self.cwd, target)))
        elif name == "read":
            lines = BREAK.join((stdin or "").splitlines())
            self.variables.update({each: lines or f"${each}" for each in plain})
        elif name == "trap" and plain[1:]:
            self.traps.append(plain[0])
        elif name in ("pwsh", "powershell", "cmd"):
            self.script(programs.windows_script(args, stdin), [], None)
        elif name == "find":
            for action in programs.find_actions(args):
                self.apply(action, "{}", programs.found_by(args))

    def wrapper(self, name: str, args: list[str], stdin: str | None) -> str | None:
        inner = programs.unwrap(programs.WRAPPERS[name], args)
        script, argv = inner or (None, [])
        if name in ("eval", "command", "builtin", "time"):
            return self.source(script, stdin) if script else self.call(argv, stdin) if argv else None
        with self.subshell():
            self.variables["PWD"] = programs.directory(name, args[: len(args) - len(argv)], self.cwd)
            if script is not None:
                return self.script(script, argv, stdin)
            if name in ("xargs", "parallel") and argv:
                self.apply(*programs.mapped(args, argv, stdin))
                return None
            if inner and name in (*programs.SHELLS, "ssh", "su"):
                fed = stdin if not argv or "-s" in args or argv == ["/dev/stdin"] else self.read(argv[0])
                if fed is not None:
                    return self.script(fed, argv, None)
            return self.call(argv, stdin) if argv else programs.printed(name, args, stdin, self.cwd)

    def script(self, script: str, argv: list[str], stdin: str | None) -> str | None:
        with self.subshell(argv):
            return self.source(script, stdin)

    def apply(self, argv: list[str], mark: str, items: list[str]) -> None:
        """Run a command on some items, which replace `mark` or else follow its arguments."""
        if any(mark in arg for arg in argv):
            for item in items:
                self.characters += len(item) * "".join(argv).count(mark)
                self.spend(item, steps=1)
                self.call([arg.replace(mark, item) for arg in argv], None)
        elif argv:
            self.call(argv + items, None)

    def read(self, path: str) -> str | None:
        """What the script itself has put in a file."""
        content = self.files.get(locate(self.cwd, path.removeprefix("./")))
        return content and self.spend(content)

    def join(self, word: Word) -> str:
        return "".join(self.spend(self.value(piece)) for piece in word)

    def expand(self, word: Word) -> list[str]:
        text = ""
        for piece in word:
            value = self.spend(self.value(piece))
            text += value if piece.quoted or piece.kind == "text" else re.sub(r"\s+", BREAK, value)
        words = [each for each in text.split(BREAK) if each or any(piece.quoted for piece in word)]
        if any("{" in piece.text and not piece.quoted for piece in word):
            return [each for whole in words for each in self.braces(whole)]
        return words

    def braces(self, word: str) -> list[str]:
        if not (found := re.search(r"\{([^{},]*+,[^{}]*+)\}", self.spend(word, steps=1))):
            return [word]
        before, after = word[: found.start()], word[found.end() :]
        return [each for choice in found[1].split(",") for each in self.braces(before + choice + after)]

    def value(self, piece: Piece) -> str:
        if piece.kind == "text":
            return piece.text
        if piece.kind == "variable":
            name, fallback = re.sub(r"(?<=.)[^\w@*].*", "", piece.text), self.join(piece.word)
            defaults = piece.text[1:].endswith(("-", "=")) and name != "HOME" and fallback
            known = self.variables.get(name)
            return known or defaults or (f"${name}" if known is None else "")
        with self.subshell():
            output = self.run(piece.script, None)
        if piece.kind == "file":
            self.files[path := f"/dev/fd/{len(self.files)}"] = output
            return path
        return "$(...)" if output is None else output.rstrip("\n")


def _assigns(word: Word) -> str:
    """The variable that a word sets, if it sets one."""
    found = not word[0].quoted and word[0].kind == "text" and re.match(r"([A-Za-z_]\w*)\+?=", word[0].text)
    return found[1] if found else ""


def commands(script: str) -> list[list[str]]:
    """The argv of every command that the script runs, in order. A wrapper precedes what it runs."""
    return [call.argv for call in Trace(script).calls]
