"""Hooks that the agent starts, but that cannot run, see the call, or block it.

A fault is told only if none of the hook's code, helpers included, does the right thing.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopd.agents.guard_install import MARK
from loopd.agents.hook_format import HookProtocol
from loopd.doctor.hook_command import Hook, Script
from loopd.doctor.matchers import TOOL_EVENT

_VENDOR = "(?:CLAUDE|CODEX|GEMINI)_(?:CODE_)?"
_VARIABLE = re.compile(r"""(?:\$\{?|\$env:|\benv\.|(?:environ|getenv|ENV)(?:\.get)?[(\[]["'])(\w+)""")
_FOR_THE_CALL = re.compile(
    rf"(?i:{_VENDOR})?(?i:HOOK_)?(?i:TOOL(_\w+)?|FILE(_?PATH)?S?|INPUT|(BASH_)?COMMAND|ARGUMENTS|(USER_)?PROMPT)"
)
_FOR_A_FOLDER = re.compile(rf"\$\{{?({_VENDOR}\w+)\}}?\"?/")
_SHELL_READS_STDIN = re.compile(
    r"""(?m)[(`](timeout \S+ )?cat *(- *|2>\S+ *)?[)|`]|/dev/stdin|<&0"""
    r"""|(^|[;&({'])[ \t]{0,40}(jq |cat *[|>]|(IFS=\S* )?read )"""
)
_PROGRAM_READS_STDIN = re.compile(r"(?i)stdin\b|readFileSync\(0|\binput\(\)|\bopen\(0|Console\]::In")
_FIRST_ARGUMENT = re.compile(r"""(?m)^\w+=["']?\$\{?1(?!:-[\w./$])""")
_FIELD_OF_THE_CALL = re.compile(r"""(?:\.|get\(["']|\[["'])(command|file_path)\b""")
_IN_A_HOME = re.compile(r"""(?:\w+ )?["']?(/(?:Users|home)/[\w./-]+)(?:["']|$| )""")
_SEVERAL_RULES = re.compile(r"[\w-]+(\([^()]*\))? *[|,]")
_BASH_ONLY = re.compile(r"\[\[ |<<<")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+\"""")

_EXIT_1 = re.compile(r"(?i)exit(Code)?[ (=]{1,3}1\b")
_EXIT_2 = re.compile(r"(?i)(exit(Code)?|return|else|\?)[ (=]{1,3}2\b|\w ?= ?2\b")
_FAILED_SETUP = re.compile(r"\b(cd|source|command -v) [^\n|]{0,200}\|\| *exit 1")
_JSON_DENIAL = re.compile(r"""(?i)(decision|permission)\\?["']? *: *\\?["'](deny|block)\b""")
_THEN_EXIT_1 = re.compile(r"[^\n;]{0,500}[;\n]\s*(\w+\.)?exit[ (]1\b")
_WRITES_STDERR = re.compile(r"(?i)>&2|stderr|console\.(error|warn)|\|\| *exit 2")


class Fault(NamedTuple):
    kind: str
    message: str
    """What follows the hook's name."""
    script: str = ""
    """Empty if the fault is in the hook file."""


def faults(hook: Hook) -> Iterator[Fault]:
    for script in hook.scripts:
        yield from _cannot_start(hook, script)
    yield from _anothers_program(hook)
    protocol = hook.form.protocol
    if not protocol:
        return
    yield from _never_true(hook)
    yield from _wrong_shell(hook, protocol)
    yield from _unset_folders(hook, protocol)
    if re.fullmatch(f"{TOOL_EVENT}|userpromptsubmit", hook.event):
        yield from _unset_variables(hook)
    if re.fullmatch(TOOL_EVENT, hook.event):
        yield from _wrong_input(hook)
    if hook.event == hook.form.event:
        yield from _cannot_block(hook, protocol)


def _cannot_start(hook: Hook, script: Script) -> Iterator[Fault]:
    path = script.path
    real = hook.files.real(path)
    if not real:
        yield Fault("", f"runs {path}, which is not in the repository. Add it, or correct the path.")
        return
    if script.is_direct and not real.stat().st_mode & 0o111 and "chmod" not in hook.line:
        fix = f"Run chmod +x {path}, and commit that."
        yield Fault("run bit", f"cannot start, since it has no run bit. {fix}", path)
    first_line = hook.files.data(path).partition(b"\n")[0]
    if first_line.endswith(b"\r") and (script.is_direct or path.endswith(".sh")):
        cause = "fails on Linux and macOS, since its lines end in CRLF."
        yield Fault("line ends", f"{cause} Save it with LF.", path)


def _anothers_program(hook: Hook) -> Iterator[Fault]:
    found = _IN_A_HOME.match(hook.line)
    if found and MARK not in hook.line and not os.path.lexists(found[1]):
        cause = f"runs {found[1]}, which is in someone's home folder and not on this machine."
        yield Fault("path", f"{cause} Commit it, or name it as it is on the PATH.")


def _never_true(hook: Hook) -> Iterator[Fault]:
    condition = hook.option("if")
    if not condition:
        return
    if not re.fullmatch(f"{TOOL_EVENT}|permissiondenied", hook.event):
        yield Fault("if", 'never runs, since "if" is true only of a tool call. Remove it.')
    elif _SEVERAL_RULES.match(str(condition)):
        yield Fault("if", 'never runs, since "if" takes one rule. Give each rule its own handler.')


def _wrong_shell(hook: Hook, protocol: HookProtocol) -> Iterator[Fault]:
    if protocol.runs_in_bash or "shell" in hook.handler:
        return
    if found := _BASH_ONLY.search(_QUOTED.sub("", hook.line)):
        cause = f"uses {found[0].strip()}, but runs in /bin/sh, which lacks that on Debian and Ubuntu."
        yield Fault("shell", f"{cause} Move it to a script that starts with #!/bin/bash.")


def _unset_folders(hook: Hook, protocol: HookProtocol) -> Iterator[Fault]:
    for name in dict.fromkeys(_FOR_A_FOLDER.findall(hook.line)):
        if name not in protocol.variables and not _is_assigned(hook, name):
            cause = f"starts a path with ${name}, which this agent never sets."
            yield Fault(name, f"{cause} Use $(git rev-parse --show-toplevel).")


def _unset_variables(hook: Hook) -> Iterator[Fault]:
    if _SHELL_READS_STDIN.search(hook.all_code):
        return
    for path, code in hook.code.items():
        for name in dict.fromkeys(_VARIABLE.findall(code)):
            if not _FOR_THE_CALL.fullmatch(name) or _is_assigned(hook, name):
                continue
            is_piped_on = re.search(rf'\$\{{?{name}\}}?\\?"? *\|(?!\|)', code)
            if is_piped_on or not _PROGRAM_READS_STDIN.search(hook.all_code):
                cause = f"reads ${name}, which the agent never sets."
                yield Fault("variable", f"{cause} Read the JSON on standard input.", path)
                return


def _is_assigned(hook: Hook, name: str) -> bool:
    assignment = rf"(?<![\w${{]){name}\+?=|\b(read|for|mapfile|arg|argjson) [^\n;|$]{{0,80}}\b{name}\b"
    if re.search(assignment, hook.all_code):
        return True
    return any(f'"{name}":' in hook.files.text(path) for path in hook.form.files)


def _wrong_input(hook: Hook) -> Iterator[Fault]:
    code = hook.all_code
    if "tool_input" in code:
        return
    if _SHELL_READS_STDIN.search(code) or _PROGRAM_READS_STDIN.search(code):
        if any(_unset_variables(hook)):
            return
        for path, own in hook.code.items():
            if found := _FIELD_OF_THE_CALL.search(own):
                cause = f"looks for {found[1]} where the agent does not put it."
                yield Fault("input", f"{cause} Read tool_input.{found[1]}.", path)
        return
    for script in hook.scripts:
        if not script.has_arguments and _FIRST_ARGUMENT.search(hook.code[script.path]):
            cause = "reads $1, but is given no argument."
            yield Fault("input", f"{cause} Read the JSON on standard input.", script.path)


def _cannot_block(hook: Hook, protocol: HookProtocol) -> Iterator[Fault]:
    code = hook.all_code
    exits_2 = bool(_EXIT_2.search(code))
    prints_denial = _prints_denial(code, protocol)
    fix = "To block, exit 2 with the reason on standard error."
    if hook.option("async") is True:
        if prints_denial or re.search(r"exit[ (]2\b", code):
            yield Fault("block", 'cannot block, since the agent does not wait for it. Remove "async".')
        return
    if prints_denial or hook.option("onFailure") == "block":
        return
    if exits_2 and (not protocol.needs_stderr or _WRITES_STDERR.search(code)):
        return
    for path, own in hook.code.items():
        if cause := _failed_denial(own):
            yield Fault("block", f"{cause}, so the command runs. {fix}", path)
            return


def _prints_denial(code: str, protocol: HookProtocol) -> bool:
    then_fails = [_THEN_EXIT_1.match(code, each.end()) for each in _JSON_DENIAL.finditer(code)]
    if protocol.needs_exit_0 and then_fails and all(then_fails):
        return False
    words = set(re.findall(r"\w+", code))
    return any(words.issuperset(needed) for needed in protocol.denials)


def _failed_denial(code: str) -> str | None:
    """How a hook tries to deny, given that it has no way that works."""
    if re.search(r"exit[ (]2\b", code):
        return "exits 2 with nothing on standard error"
    only_warns = re.search("(?i)warn", code) and not re.search("(?i)block|den[yi]", code)
    if _EXIT_1.search(_FAILED_SETUP.sub("", code)) and not only_warns:
        return "exits 1, which the agent takes for a broken hook"
    if _JSON_DENIAL.search(code):
        return "prints a denial in a form that this agent ignores"
    return None
