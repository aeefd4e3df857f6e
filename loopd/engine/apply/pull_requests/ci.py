"""What CI says of a pull request's head. What is red on the base too is not the change's fault."""

import re
from datetime import timedelta
from typing import Literal, NamedTuple

from loopd.clock import now
from loopd.engine.apply.pull_requests.look import Look
from loopd.engine.apply.status import GATE_STATUS
from loopd.forges.values import Check, CheckState
from loopd.policy.catalogue.entries import mask_secrets
from loopd.text import one_line, scrub

# How long after a push CI may take to report at all, and how long the rest may keep a red check waiting.
TIME_TO_START = timedelta(minutes=10)
TIME_TO_FINISH = timedelta(hours=1)
MAX_FAILURES = 5
MAX_LOG = 4000

# excused: red only where the base is. stale: the same, but the branch has been mended since.
State = Literal["none", "pending", "green", "red", "excused", "stale"]


class Verdict(NamedTuple):
    state: State
    failed: list[Check] = []


def judge(look: Look, base: str, tip: str) -> Verdict:
    checks = [each for each in look.host.checks(look.pull.pushed) if each.name != GATE_STATUS]
    age = now() - look.pull.pushed_at
    if not checks:
        return Verdict("pending" if age < TIME_TO_START else "none")
    failed = [each for each in checks if each.state == "failed"]
    may_wait = age < TIME_TO_FINISH
    if any(each.state == "pending" for each in checks) and (may_wait or not failed):
        return Verdict("pending")
    if not failed:
        return Verdict("green")

    on_base = _states(look, base)
    on_tip = on_base if tip == base else _states(look, tip)
    own = []
    for check in failed:
        elsewhere = {on_base.get(_job(check)), on_tip.get(_job(check))}
        if "failed" in elsewhere:
            continue
        if "pending" in elsewhere and may_wait:
            return Verdict("pending")
        own.append(check)
    if own:
        return Verdict("red", own)
    is_mended = all(on_tip.get(_job(each)) == "passed" for each in failed)
    return Verdict("stale" if is_mended else "excused")


def objections(look: Look, failed: list[Check]) -> list[str]:
    texts = []
    for check in failed[:MAX_FAILURES]:
        log = mask_secrets(scrub(look.host.log(check)), look.config.policy)
        name = one_line(check.name)
        texts.append(f"CI failed on the pull request: {name}. Its log ends:\n{log[-MAX_LOG:].strip()}")
    return texts


def _states(look: Look, commit: str) -> dict[str, CheckState]:
    return {_job(each): each.state for each in look.host.checks(commit)}


def _job(check: Check) -> str:
    """Gitea adds the event to a job's name."""
    return re.sub(r" \((push|pull_request\w*)\)$", "", check.name)
