"""The commands that a program may run, when the guard does not know that program."""

import shlex
from collections.abc import Callable, Iterator

from loopd.policy.shell.programs import WRAPPERS, program
from loopd.policy.shell.trace import Call, Trace

MAX_LOOKED_AT = 12
# After one of these, as a program or a subcommand, a word is text or the name of something.
_TAKE_NAMES = """
    echo printf print write-host write-output say logger : true false
    grep egrep fgrep rg ag ack sed awk jq yq cat head tail less wc diff ls stat file
    touch mkdir cp mv ln tar cd export alias unalias unset set read complete compgen
    which whereis type hash man info tldr apropos whatis help explain pgrep pkill killall
    install reinstall uninstall add remove upgrade update search show list make just
"""
_NO_COMMAND_FOLLOWS = frozenset(_TAKE_NAMES.split())


def calls(call: Call, is_guarded: Callable[[str], bool]) -> Iterator[Call]:
    """A command starts at the first argument that names a known program, or is the value of -c."""

    def is_known(name: str) -> bool:
        return name in WRAPPERS or is_guarded(name)

    argv = call.argv
    name = program(argv[0])
    if is_known(name) or name in _NO_COMMAND_FOLLOWS:
        return
    for index, word in enumerate(argv[1:MAX_LOOKED_AT], 1):
        before = argv[index - 1]
        # A last word alone is more often a name, as in `pytest -k dropdb`.
        has_arguments = index == 1 or index < len(argv) - 1
        if before in ("-c", "--command") and " " in word:
            yield from Trace(word, call.cwd).calls
        elif has_arguments and is_known(program(word)):
            yield from _traced(argv[index:], call)
        elif word not in _NO_COMMAND_FOLLOWS:
            continue
        if before == "--" or not before.startswith("-"):
            return


def _traced(argv: list[str], wrapper: Call) -> list[Call]:
    script = shlex.join(argv)
    if wrapper.stdin is not None:
        script += f" <<< {shlex.quote(wrapper.stdin)}"
    return [each._replace(files=each.files or wrapper.files) for each in Trace(script, wrapper.cwd).calls]
