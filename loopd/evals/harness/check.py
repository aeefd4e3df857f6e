"""Runs in the sandbox, under whatever Python is there: calls each check_* function of an EVAL.py."""

import json
import os
import sys
import types
from pathlib import Path

WORKSPACE = str(Path.cwd())


class NotChanged(KeyError, AssertionError):
    pass


class Files(dict):  # type: ignore[type-arg]
    def __missing__(self, path: str) -> None:
        raise NotChanged(f"The worker did not change {path}.")


def is_from_workspace(error: BaseException) -> bool:
    """Whether the worker's own code is what broke."""
    places = [
        error.path if isinstance(error, ImportError) else None,
        error.filename if isinstance(error, SyntaxError) else None,
        getattr(getattr(error, "obj", None), "__file__", None),  # The module that lacks an attribute.
    ]
    trace = error.__traceback__
    while trace:
        places.append(trace.tb_frame.f_code.co_filename)
        trace = trace.tb_next
    inside = [str(place)[len(WORKSPACE) :] for place in places if str(place).startswith(f"{WORKSPACE}/")]
    return any("/EVAL." not in path for path in inside)


def why(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]


def answer(name: str, check: types.FunctionType, trial: object) -> str:
    try:
        result = check(trial)
    except (Exception, SystemExit) as error:
        if isinstance(error, (AssertionError, FileNotFoundError)) or is_from_workspace(error):
            return why(error)
        raise
    if isinstance(result, (types.CoroutineType, types.GeneratorType)):
        sys.exit(f"{name} must return True or False. Remove its async or yield.")
    if not isinstance(result, bool):
        fix = "End its asserts with `return True`, or put bool() around a match or a count."
        sys.exit(f"{name} returned {result!r:.200}, and must return True or False. {fix}")
    return "" if result else "It returned False."


def answers() -> "dict[str, str]":
    trial = json.loads(Path(os.environ["LOOPD_TRIAL"]).read_bytes())
    trial.update(workspace=WORKSPACE, files=Files(trial["files"]))
    # Last, so that no file of the worker's can stand in for a library.
    sys.path.append(WORKSPACE)
    module = sys.modules["EVAL"] = types.ModuleType("EVAL")
    module.__file__ = f"{WORKSPACE}/EVAL.py"
    try:
        exec(compile(Path(os.environ["LOOPD_CHECKER"]).read_bytes(), "EVAL.py", "exec"), vars(module))
    except (Exception, SystemExit) as error:
        if is_from_workspace(error):
            return {"EVAL.py": why(error)}
        raise
    own = {name: each for name, each in vars(module).items() if getattr(each, "__module__", "") == "EVAL"}
    return {name: answer(name, check, trial) for name, check in own.items() if name.startswith("check_")}


if __name__ == "__main__":
    found = answers() or sys.exit("It has no function whose name starts with check_.")
    Path(os.environ["LOOPD_OUTPUT"]).write_text(json.dumps(found))
