"""What a person can do about an approval: Slack's buttons, and the commands that do the same."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loopd.store.tables import Approval
from loopd.store.words import ApprovalReason

Action = Literal["approve", "revise", "reject", "done", "again", "abandon"]


@dataclass(frozen=True)
class Option:
    action: Action
    label: str
    usage: str
    past: str
    """Follows the name of someone who chose it."""
    prompt: str = ""
    """What the person is asked for, if it takes a reason."""

    def command(self, approval: Approval, root: Path) -> str:
        return from_anywhere(f"loopd {self.usage.replace('ID', approval.id)}", root)


def from_anywhere(command: str, root: Path) -> str:
    """One of loopd's commands, as it can be pasted into a shell in any folder."""
    program, _, rest = command.partition(" ")
    if program != "loopd" or not rest or rest.startswith("-C "):
        return command
    return f"loopd -C {shlex.quote(str(root))} {rest}"


_TO_LAND = [
    Option("approve", "Approve", "approve ID", "approved"),
    Option(
        "revise",
        "Request changes",
        'revise ID --reason "…"',
        "asked for changes",
        "What should the worker change?",
    ),
    Option("reject", "Reject", "reject ID", "rejected", "Why? Reasons that recur become lessons."),
]
_GO_ON = Option("approve", "Go on", "approve ID", "said to go on")
_DROP = Option("reject", "Drop", "reject ID", "dropped it", "Why? The work so far will not land.")
_OTHERS: dict[ApprovalReason, list[Option]] = {
    "question": [
        Option("revise", "Answer", 'revise ID --reason "…"', "answered", "Your answer to the worker"),
        _DROP,
    ],
    "over-budget": [_GO_ON, _DROP],
    "max-rounds": [
        _GO_ON,
        Option("reject", "Stop", "reject ID", "stopped it", "Why? It stays open, as it is."),
    ],
    "unknown-outcome": [
        Option("done", "It is done", "approve ID --outcome done", "says it is done"),
        Option("again", "Run again", "approve ID --outcome again", "says to run it again"),
        Option("abandon", "Abandon", "reject ID", "abandoned it"),
    ],
}


def for_reason(reason: ApprovalReason) -> list[Option]:
    return _OTHERS.get(reason, _TO_LAND)


def chosen(reason: ApprovalReason, action: str) -> Option:
    """The command line takes choices that have no button, so those of a landing stand in."""
    if reason == "unknown-outcome" and action == "reject":
        action = "abandon"
    known = [*for_reason(reason), *_TO_LAND]
    return next(each for each in known if each.action == action)
