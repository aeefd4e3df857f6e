"""A policy's guard rules, applied to a script. They are plain data, so that a hook need not load a schema."""

import json
import re
import shlex
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from loopd.policy.guard import inline, wrapped
from loopd.policy.guard.deletes import DELETERS, DEVICE, Place, deleted, is_recursive
from loopd.policy.guard.patterns import Arguments, fits
from loopd.policy.shell.programs import RUN_ELSEWHERE, locate, program
from loopd.policy.shell.trace import Call, Trace

MAX_WRAPPERS = 3
"""Unknown ones, each with a known one between it and the next."""


class Denial(NamedTuple):
    rule: str
    fragment: str
    message: str


class Rules:
    def __init__(self, policy_text: str) -> None:
        policy = json.loads(policy_text)
        self.rules: dict[str, dict[str, Any]] = policy["guard"]
        # One that still names a repository is not known to be for this one.
        self.exceptions = [each for each in policy.get("exceptions", []) if not each.get("repo")]
        self.patterns = [(name, words) for name, rule in self.rules.items() for words in _patterns(rule)]
        self.patterns_for = lru_cache(maxsize=1024)(self._patterns_for)

    def _patterns_for(self, name: str) -> list[tuple[str, list[str]]]:
        return [(rule, words[1:]) for rule, words in self.patterns if fits(name, words[0])]

    def denial(self, script: str, place: Place) -> Denial | None:
        trace = Trace(script)
        calls = list(self._calls(trace))
        may_discard = place.is_throwaway and not _may_go_elsewhere(script, calls)
        for call in calls:
            args = Arguments(call)
            for name, path in self.broken(args, place):
                rule = self.rules[name]
                if may_discard and rule.get("unless_throwaway") and all(map(place.holds, _folders(call))):
                    continue
                if not any(map(args.has, rule.get("unless", []))) and not self.excepts(name, path, place):
                    statement = next(_statements(rule, args), None)
                    fragment = f"{args.program}: {statement}" if statement else _spelled(call.argv)
                    return Denial(name, fragment, rule["message"])
        if trace.flaws:
            message = f"Cannot tell what it runs: {trace.flaws[0]}. Fix or split it."
            return Denial("unreadable", script, message)
        return None

    def _calls(self, trace: Trace) -> Iterator[Call]:
        calls = trace.calls
        for _ in range(MAX_WRAPPERS + 1):
            for call in calls:
                yield from _amounts_to(call)
            calls = [inner for call in calls for inner in wrapped.calls(call, self._is_guarded)]
        for path, content in trace.writes:
            if re.match(DEVICE, path) or (content is not None and not content.strip()):
                yield Call(["truncate", "--", path], "$PWD")

    def _is_guarded(self, name: str) -> bool:
        return name in DELETERS or bool(self.patterns_for(name))

    def broken(self, args: Arguments, place: Place) -> Iterator[tuple[str, str]]:
        """Each rule that the command fits, with the path by which an exception may excuse it."""
        for name, words in self.patterns_for(args.program):
            rule = self.rules[name]
            if args.fit(words) and (not rule.get("statements") or any(_statements(rule, args))):
                yield name, args.call.cwd
        paths = [locate(args.call.cwd, path) for path in deleted(args)]
        recursive = bool(paths) and is_recursive(args)
        for path in paths:
            if where := place.judge(path, recursive):
                yield from ((name, path) for name, rule in self.rules.items() if rule.get("deletes") == where)

    def excepts(self, name: str, path: str, place: Place) -> bool:
        today = time.strftime("%Y-%m-%d", time.gmtime())
        live = [each for each in self.exceptions if each["rule"] == name and today <= each["expires"]]
        if not live:
            return False
        from pathspec import GitIgnoreSpec

        full = place.resolve(path) + "/"
        spellings = [full, full.removeprefix(place.workspace + "/") or ".", full.replace(place.home, "~", 1)]
        specs = [GitIgnoreSpec.from_lines(each.get("paths", ["**"])) for each in live]
        return any(spec.match_file(spelling) for spec in specs for spelling in spellings)


def _patterns(rule: dict[str, Any]) -> Iterator[list[str]]:
    loose = [" ... ".join(" ".join(rule["command"]).split())] if rule.get("command") else []
    for pattern in rule.get("patterns") or loose:
        names, *words = pattern.split()
        yield ["|".join(map(program, names.split("|"))), *words]


def _statements(rule: dict[str, Any], args: Arguments) -> Iterator[str]:
    if expressions := rule.get("statements"):
        import re2

        yield from filter(re2.compile("(?i)" + "|".join(expressions)).search, args.statements)


def _amounts_to(call: Call) -> Iterator[Call]:
    yield call
    yield from inline.calls(call)
    if program(call.argv[0]) in ("npm", "yarn", "pnpm", "bun"):  # They run scripts and tools by name.
        argv = [arg for arg in call.argv[1:] if arg not in ("run", "--")]
        if argv and argv[0] not in ("rm", "unlink"):
            yield call._replace(argv=argv)


def _may_go_elsewhere(script: str, calls: list[Call]) -> bool:
    """The trace does not say which command a variable or a container was for."""
    if "GIT_DIR" in script or "GIT_WORK_TREE" in script:
        return True
    return any(program(call.argv[0]) in RUN_ELSEWHERE for call in calls)


def _folders(call: Call) -> Iterator[str]:
    """Where a command works, going by git's options."""
    folder = call.cwd
    words = [part for arg in call.argv for part in arg.split("=", 1)]
    for option, value in pairwise(words):
        if option == "-C":
            folder = locate(folder, value)
        elif option.lower() in ("--git-dir", "--work-tree", "core.worktree"):
            yield locate(folder, value)
    yield folder


def _spelled(argv: list[str]) -> str:
    return " ".join(shlex.quote(arg) if " " in arg else arg for arg in argv)
