"""Bash syntax as a small tree. Bad syntax is noted and read past, since a shell runs what precedes it.

Not tree-sitter-bash: it misses backticks in a here-document, fails on `<<EOF; ls`, takes the `-f` of
`git push >log -f` for a file name, and would have to load before each decision.
"""

import re
from typing import Literal, NamedTuple

BREAK = "\0"  # Separates words inside one value, as in an array. No shell word can hold it.

_MAX_STEPS = 1_000_000  # At least 50,000 words.
_END = r"(?=[\s;&|()<>]|\Z)"
_BLANK = r"(?:[^\S\n]|\\\r?\n|#.*)+"
_ARITHMETIC = r"\(\((?:[^()]|\([^()]*+\))*+\)\)"
_CASE_LABEL = r"""(?:\s|#.*)*+(?!esac\b)\(?(?:"[^"]*+"|'[^']*+'|\\[\s\S]|[^()\n])*+\)"""
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "case": "esac"}
_PLAIN = {"": r"""[^\s;&|()<>'"\\$`]+""", '"': r'[^"\\$`]+', "}": r"""[^}'"\\$`]+""", "EOF": r"[^\\$`]+"}


class Piece(NamedTuple):
    kind: Literal["text", "variable", "output", "file"]
    quoted: bool
    text: str = ""
    """The text itself, or the variable's name with the operator after it."""
    word: "Word" = []
    script: "list[Command]" = []


Word = list[Piece]


class Command(NamedTuple):
    keyword: str
    """What opens a compound command; empty for a simple one."""
    words: list[Word]
    body: "list[Command]"
    redirects: list[tuple[str, Word]]
    piped: bool


def _text(text: str) -> Piece:
    return Piece("text", True, text)


class Parser:
    def __init__(self, source: str, flaws: list[str]) -> None:
        self.source, self.flaws, self.at = source, flaws, 0
        self.steps = 0
        self.heredocs: list[tuple[Word, Word, bool]] = []

    def take(self, pattern: str) -> str:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise ValueError("it has too many words")
        found = re.compile(pattern).match(self.source, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def close(self, closer: str) -> None:
        if not self.take(re.escape(closer)):
            self.flaws.append(f"a closing {closer} is missing")

    def script(self, closer: str = "") -> list[Command]:
        commands: list[Command] = []
        piped = False
        while self.at < len(self.source):
            if self.take(rf"{_BLANK}|(?:then|do|elif|else|!|time(?= +[({{]))(?=\s)"):
                continue
            if self.take("\n"):
                self.read_heredocs()
            elif separator := self.take(r";;&?|;&|&&|\|\||\|&?|;|&(?!>)"):
                piped = separator in ("|", "|&")
                if closer == "esac" and separator in (";;", ";;&", ";&"):
                    self.take(_CASE_LABEL)
            elif closer and self.take(r"\)" if closer == ")" else closer + _END):
                return commands
            elif self.take(r"\)"):
                self.flaws.append("a ) closes nothing")
            else:
                commands.append(self.command(piped))
                piped = False
        if closer:
            self.close(closer)
        return commands

    def command(self, piped: bool) -> Command:
        if arithmetic := self.take(_ARITHMETIC):
            return Command("((", [Parser(arithmetic, self.flaws).word("EOF")], [], [], piped)
        if header := self.take(r"function +[\w:.-]+(?: *\( *\))?\s*|[\w:.-]+ *\( *\)\s*"):
            name = re.findall(r"[\w:.-]+", header)[-1]
            return Command("function", [[_text(name)]], [self.command(False)], [], piped)
        keyword = self.take(rf"\(|(?:\{{|\[\[|if|while|until|for|select|case){_END}")
        command = Command(keyword, [], [], [], piped)
        if keyword == "[[":
            command.words.extend(self.words_until(r"\]\]"))
        elif keyword == "case":
            command.words.extend(self.words_until(r"in(?=\s)"))
            self.take(_CASE_LABEL)
        elif keyword in ("for", "select") and not self.take(" *" + _ARITHMETIC):
            self.arguments(command)
        if keyword not in ("", "[["):
            command.body.extend(self.script(_CLOSERS.get(keyword, "done")))
        self.arguments(command, words=not keyword)
        return command

    def arguments(self, command: Command, words: bool = True) -> None:
        while True:
            self.take(_BLANK)
            if operator := self.take(r"(?:\d*+|&)(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>](?!\())"):
                self.take(_BLANK)
                target = self.word()
                if operator.lstrip("0123456789") in ("<<", "<<-"):
                    delimiter, target = target, []
                    self.heredocs.append((delimiter, target, operator.endswith("-")))
                command.redirects.append((operator, target))
            elif words and (word := self.word()):
                command.words.append(word)
            else:
                return

    def words_until(self, closer: str) -> list[Word]:
        words: list[Word] = []
        while self.at < len(self.source) and not self.take(closer):
            if not self.take(rf"{_BLANK}|[\n;&|()<>]"):
                words.append(self.word())
        return words

    def read_heredocs(self) -> None:
        for delimiter, body, indented in self.heredocs:
            end, lines = "".join(piece.text for piece in delimiter), []
            while line := self.take(r".*\n?"):
                line = line.lstrip("\t") if indented else line
                if line.rstrip("\r\n") == end:
                    break
                lines.append(line)
            text, literal = "".join(lines), any(piece.quoted for piece in delimiter)
            body += [_text(text)] if literal else Parser(text, self.flaws).word("EOF")
        self.heredocs = []

    def word(self, until: str = "") -> Word:
        """`until` names the context: a bare word, double quotes, the inside of ${}, or a here-document."""
        word: Word = []
        quoted = until in ('"', "EOF")
        while True:
            if plain := self.take(_PLAIN[until]):
                word.append(Piece("text", quoted, plain))
            elif pieces := self.quote(until) or self.expansion(quoted) or (not until and self.brackets(word)):
                word += pieces
            elif stray := self.take(r"[\\$]"):
                word.append(_text(stray))
            else:
                return word

    def quote(self, until: str) -> Word:
        escapable = {'"': r'[$`"\\\n]', "EOF": r"[$`\\\n]"}.get(until, r"(?:\r\n|[\s\S])")
        if escaped := self.take(r"\\" + escapable):
            return [Piece("text", False) if escaped.endswith("\n") else _text(escaped[1])]
        if until in ('"', "EOF") or not (opener := self.take(r"""\$?['"]""")):
            return []
        if opener == "$'":
            word = [_text(unescape(self.take(r"(?:[^'\\]|\\[\s\S])*+")))]
        else:
            word = [_text(self.take("[^']*"))] if opener == "'" else [_text(""), *self.word('"')]
        self.close(opener[-1])
        return word

    def expansion(self, quoted: bool) -> Word:
        if arithmetic := self.take(r"\$" + _ARITHMETIC):
            return [_text("$"), *Parser(arithmetic[1:], self.flaws).word("EOF")]
        if self.take(r"\$\("):
            return [Piece("output", quoted, script=self.script(")"))]
        if self.take("`"):
            inner = re.sub(r"\\([$`\\])", r"\1", self.take(r"(?:[^`\\]|\\[\s\S])*+"))
            self.close("`")
            return [Piece("output", quoted, script=Parser(inner, self.flaws).script())]
        if name := self.take(r"\$\{[#!]?(?:\w+|[@*#?$!-])?(?:\[[^]]{0,99}\])?(?::?[-=?+])?"):
            word = self.word("}")
            self.close("}")
            return [Piece("variable", quoted, name[2:], word)]
        name = self.take(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
        return [Piece("variable", quoted, name[1:])] if name else []

    def brackets(self, before: Word) -> Word:
        if before and before[-1].text.endswith("=") and self.take(r"\("):
            return [piece for word in self.words_until(r"\)") for piece in (*word, _text(BREAK))][:-1]
        opener = self.take(r"[<>]?\(")
        return [Piece("file", True, script=self.script(")"))] if opener else []


def unescape(text: str) -> str:
    """The backslash escapes of $'...', printf and echo -e."""
    known = r"""\\(?:[abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[\da-fA-F]{2})"""
    return re.sub(known, lambda found: found[0].encode().decode("unicode_escape"), text)
