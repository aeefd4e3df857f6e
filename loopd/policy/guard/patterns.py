"""Whether a command fits a rule's words."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from loopd.policy.shell.programs import program
from loopd.policy.shell.trace import Call

_TEXT_OR_COMMENT = r"""'[^']*+'|(?<=[\s(,=])"[^"\s]*+\s[^"]*+"|/\*(?s:.*?)(?:\*/|\Z)|--.*"""


def fits(word: str, choices: str) -> bool:
    return any(fnmatchcase(word, each) if "*" in each else word == each for each in choices.split("|"))


class Arguments:
    """A command's options and operands, read without knowing which options take a value."""

    def __init__(self, call: Call) -> None:
        self.call, self.program = call, program(call.argv[0])
        self.options: set[str] = set()
        self.operands: list[tuple[str, bool]] = []
        """Each with whether it may be an option's value instead."""
        args = call.argv[1:]
        end = args.index("--") if "--" in args[:-1] else len(args)
        for before, arg in zip(["", *args], args[:end], strict=False):
            open_option = before.startswith(("-", "+")) and "=" not in before
            if open_option:
                self.options.add(f"{before}={arg}")
            if arg.startswith("-"):
                self.add_option(arg)
            else:
                self.operands.append((arg.lower(), open_option or arg.startswith("+")))
        self.options.update(args[end : end + 1])
        self.operands += [(arg.lower(), False) for arg in args[end + 1 :]]
        if args[-1:] == ["-h"] or args == ["--version"]:
            self.options.add("--help")

    def add_option(self, arg: str) -> None:
        name, equals, value = arg.partition("=")
        if equals and not re.match("-[DP]", name):  # A build's property is never its task.
            self.operands.append((value.lower(), True))
        if arg != "--":
            self.options.add(arg)
        if equals and value.lower() not in ("false", "none", "0"):
            self.options.add(name)
        if re.fullmatch(r"-[A-Za-z\d]{2,6}", arg):
            self.options.update(f"-{letter}" for letter in arg[1:])

    def has(self, choices: str) -> bool:
        if not choices.startswith("-"):
            return any(fits(word, choices.lower()) for word, _ in self.operands)
        # git takes any unambiguous start of a long option.
        short = [each for each in self.options if self.program == "git" and re.fullmatch(r"--[\w-]+", each)]
        names = [name for name in choices.split("|") if "=" not in name]
        abbreviated = any(name.startswith(each) for each in short for name in names)
        return abbreviated or any(fits(option, choices) for option in self.options)

    def fit(self, words: list[str]) -> bool:
        """`words` follow the program in a pattern."""
        places = {0}
        for word in words:
            if word.startswith(("-", "!")):
                if self.has(word.removeprefix("!")) == word.startswith("!"):
                    return False
            elif word == "...":
                places = set(range(min(places), len(self.operands) + 1))
            elif not (places := set(self.after(word.lower(), places))):
                return False
        return True

    def after(self, choices: str, places: set[int]) -> Iterator[int]:
        """The places that follow a match at one of `places`, or past nothing but the values of options."""
        reachable = False
        for index, (word, optional) in enumerate(self.operands):
            reachable = reachable or index in places
            if reachable and fits(word, choices):
                yield index + 1
            reachable = reachable and optional

    @cached_property
    def statements(self) -> list[str]:
        """What the arguments and input say as SQL or the like, without quoted text and comments."""
        texts = [re.sub(r"^(?:--[\w-]+=?|-[a-zA-Z])", "", arg) for arg in self.call.argv[1:]]
        texts += [self.call.stdin or "", self.call.files]
        code = ";".join(re.sub(_TEXT_OR_COMMENT, " ", text) for text in texts)
        return [" ".join(each.split()) for each in code.encode(errors="replace").decode().split(";")]
