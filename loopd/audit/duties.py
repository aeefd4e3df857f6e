"""What each loop is there to watch. The log keeps this, so that it can show what did not happen."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.severity import Severity

Kind = Literal["scan", "gate", "unapproved", "monitor"]


@dataclass(frozen=True)
class Duty:
    kind: Kind
    repos: list[str]
    branch: str = ""
    description: str = ""
    schedule: str = ""
    zone: str = "UTC"
    rules: dict[str, list[str]] = field(default_factory=dict)
    """A scan's entries, each with its controls."""
    domains: list[str] = field(default_factory=list)
    deadlines: dict[Severity, float] = field(default_factory=dict)
    """In seconds."""


def of(config: Config) -> dict[str, Duty]:
    duties = {}
    for name, loop in config.loops.items():
        if kind := _kind(loop):
            duties[name] = _duty(config, loop, kind)
    return duties


def as_text(config: Config) -> str:
    return json.dumps({name: asdict(duty) for name, duty in of(config).items()}, sort_keys=True)


def from_text(text: str) -> dict[str, Duty]:
    return {name: Duty(**fields) for name, fields in json.loads(text).items()}


def _kind(loop: Loop) -> Kind | None:
    """None for a loop that only does work."""
    if loop.detect is None:
        return None
    if loop.detect.catalogue is not None:
        return "scan"
    if loop.detect.unapproved:
        return "unapproved"
    if loop.gates_others:
        return "gate"
    return "monitor" if loop.is_monitor else None


def _duty(config: Config, loop: Loop, kind: Kind) -> Duty:
    assert loop.detect
    rules = {}
    if kind == "scan":
        tags = set(loop.detect.catalogue or [])
        for name, entry in config.policy.catalogue.items():
            is_chosen = not tags or not tags.isdisjoint([name, *entry.tags])
            if is_chosen and entry.scans_trees:
                rules[name] = entry.control
    return Duty(
        kind,
        loop.places,
        branch=loop.branch or "",
        description=loop.description,
        schedule=loop.schedule or "",
        zone=config.zone(loop),
        rules=rules,
        domains=loop.detect.unapproved or [],
        deadlines=dict(loop.limits.overdue),  # type: ignore[arg-type]
    )
