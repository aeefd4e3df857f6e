"""Runs in the sandbox, under whatever Python is there: calls each check_* function of an EVAL.py."""

import json
import os
import sys
import types
from pathlib import Path


def main() -> None:
    trial = {**json.loads(Path(os.environ["LOOPD_TRIAL"]).read_bytes()), "workspace": str(Path.cwd())}
    # Last, so that no file of the worker's can stand in for a library.
    sys.path.append(trial["workspace"])
    module = sys.modules["EVAL"] = types.ModuleType("EVAL")
    module.__file__ = str(Path.cwd() / "EVAL.py")
    exec(compile(Path(os.environ["LOOPD_CHECKER"]).read_bytes(), "EVAL.py", "exec"), vars(module))
    found = {}
    for name, check in list(vars(module).items()):
        if name.startswith("check_") and getattr(check, "__module__", "") == "EVAL":
            try:
                answer = check(trial)
                if isinstance(answer, (types.CoroutineType, types.GeneratorType)):
                    sys.exit(f"{name} must return True or False. Remove its async or yield.")
                found[name] = "" if answer else f"It returned {answer!r}."
            except (AssertionError, FileNotFoundError) as error:
                found[name] = f"{type(error).__name__}: {error}"[:1000]
    if not found:
        sys.exit("It has no function whose name starts with check_.")
    Path(os.environ["LOOPD_OUTPUT"]).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
