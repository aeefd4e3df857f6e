"""The table of detectors, and running one on one repository."""

from collections.abc import Callable

from loopd.config.folder import Config
from loopd.engine.detect import (
    catalogue,
    check,
    command,
    doctor,
    evals,
    issues,
    lessons,
    pull_requests,
    unapproved,
)
from loopd.engine.detect.detection import MAX_FINDINGS, Detection
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.git.checkouts import workspace_on

# By their keys under `detect:`. `issues` is not here, since it needs no repository's files.
DETECTORS: dict[str, Callable[[StepRunner], Detection]] = {
    "run": command.detect,
    "check": check.detect,
    "catalogue": catalogue.detect,
    "doctor": doctor.detect,
    "eval": evals.detect,
    "lessons": lessons.detect,
    "pull_requests": pull_requests.detect,
    "unapproved": unapproved.detect,
}


def detect(claim: Claim, config: Config, name: str, repo: str) -> Detection:
    how = config.loop(name).detect
    if how and how.issues:
        detection = issues.detect(claim, config, name, repo, how.issues)
    else:
        detection = _detect_in_workspace(claim, config, name, repo)
    if len(detection.found) > MAX_FINDINGS:
        raise LoopdError(f"There are over {MAX_FINDINGS:,} findings. Narrow the detector, or add exceptions.")
    return detection


def _detect_in_workspace(claim: Claim, config: Config, name: str, repo: str) -> Detection:
    engine = claim.engine
    loop = config.loop(name)
    key = next(key for key in DETECTORS if getattr(loop.detect, key) is not None)
    remote = None
    branch = base = ""
    if repo:
        remote = engine.remote(repo, claim.stop)
        with claim.waiting_on_remote():
            branch, base = remote.fetch(loop.branch)
    with workspace_on(engine.state / "work", remote, base, claim.waiting_on_remote) as space:
        runner = StepRunner(claim, config, name, loop, remote, space, repo=repo, branch=branch)
        detection = DETECTORS[key](runner)
    detection.evidence["commit"] = base
    return detection
