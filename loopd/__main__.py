"""The entry point. A guard decision comes before each of an agent's commands, so it skips the parser."""

import sys
from pathlib import Path


def main() -> None:
    match sys.argv[1:]:
        case (["guard"] | ["-C", _, "guard"]) as args if not (sys.stdin and sys.stdin.isatty()):
            from loopd.cli import hook

            sys.exit(hook.run(Path(args[1] if args[1:] else ".").resolve()))
    from loopd.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()
