"""The kinds of sandbox. Each is a module of this package, imported when it is first used."""

import os
from importlib import import_module
from typing import Protocol, cast

from loopd.config.step import Sandbox, SandboxKind
from loopd.sandbox.launch import Finished, Launch

BEST_FIRST: tuple[SandboxKind, ...] = ("docker", "bubblewrap", "host")


class Kind(Protocol):
    def unavailable(self, sandbox: Sandbox) -> str | None:
        """Why this machine cannot make the sandbox, and the fix."""

    def identity(self, sandbox: Sandbox, program: str) -> str | None:
        """Text that changes when the program does. None if it is known to be missing."""

    def run(self, launch: Launch) -> Finished: ...


def kind_of(sandbox: Sandbox) -> Kind:
    return cast(Kind, import_module(f"loopd.sandbox.{sandbox.kind or 'docker'}"))


def unavailable(sandbox: Sandbox) -> str | None:
    if unset := [name for name in sandbox.env if name not in os.environ]:
        return f"sandbox.env names {unset[0]}, which is not set. Set it in loopd's environment."
    return kind_of(sandbox).unavailable(sandbox)


def best() -> SandboxKind:
    """The strongest kind that works on this machine as it is."""
    return next(kind for kind in BEST_FIRST if not unavailable(Sandbox(kind=kind)))
