"""The kinds of sandbox. Each is a module of this package, imported when it is first used."""

from importlib import import_module
from typing import Protocol, cast

from loopd.config import environment
from loopd.config.step import Sandbox
from loopd.errors import LoopdError
from loopd.sandbox.launch import Finished, Launch
from loopd.sandbox.machine import require_linux, shortages_reported


class Kind(Protocol):
    """Each method raises Unavailable for trouble that passes, and LoopdError for what needs a person."""

    def require(self, sandbox: Sandbox) -> None:
        """Raises unless this machine can make the sandbox."""

    def identity(self, sandbox: Sandbox, program: str) -> str | None:
        """Text that changes when the program does. None if it is known to be missing."""

    def run(self, launch: Launch) -> Finished: ...


def kind_of(sandbox: Sandbox) -> Kind:
    return cast(Kind, import_module(f"loopd.sandbox.{sandbox.kind or 'docker'}"))


def require(sandbox: Sandbox) -> None:
    """Raises Unavailable if the sandbox cannot be made just now, and LoopdError if waiting will not help."""
    require_linux("Running a step")
    environment.require(sandbox.setup_env, "sandbox.setup_env")
    environment.require(sandbox.env, "sandbox.env")
    with shortages_reported():
        kind_of(sandbox).require(sandbox)


def unavailable(sandbox: Sandbox) -> str | None:
    """Why this machine cannot make the sandbox, and the fix."""
    try:
        require(sandbox)
    except LoopdError as error:
        return str(error)
    return None
