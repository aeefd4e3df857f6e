"""Trying a drafted rule before anyone is asked: does it catch what was objected to, and what else?"""

from typing import NoReturn

from loopd.change import Change
from loopd.config.policy import Policy
from loopd.engine.open_run import OpenRun
from loopd.engine.verify.outcome import Examination
from loopd.lessons import material
from loopd.lessons.draft import faults_of_draft, load
from loopd.lessons.material import Objected
from loopd.results import Objection, Verdict
from loopd.steps.scan import Scan, scan_change, scan_tree
from loopd.text import inert, one_line, plural

NAME = "trial of the rule"
MAX_REPOS = 5
# A rule that flags more than this at the tip describes how the team writes, and not a fault.
TOO_MANY_LINES = 20
TOO_MANY_OF_THE_FILES = 0.25


def examine(opened: OpenRun, changes: list[Change]) -> Examination:
    key = opened.run.finding
    if faults := faults_of_draft(opened.config, key, changes):
        return Examination(objections=_objections(faults))
    policy = load(key, changes[0])
    if policy.catalogue[key].ask:
        return Examination(
            verdicts=[Verdict(NAME, True, "It is a question for a reviewer, so it was not tried.")]
        )

    with opened.claim.engine.db.read() as session:
        objected = [material.objected(session, each) for each in opened.run.data.get("remarks", [])]
    found = [_on_what_was_objected_to(policy, objected)]
    found += [_at_the_tip(opened, policy, *place) for place in _places(opened, objected)]
    faults = [f"{sentence} {fix}" for sentence, fix in found if fix]
    summary = inert(" ".join(sentence for sentence, _ in found))
    return Examination(verdicts=[Verdict(NAME, not faults, summary)], objections=_objections(faults))


def _objections(faults: list[str]) -> list[Objection]:
    return [Objection("check", "draft", inert(fault)) for fault in faults]


def _no_command(command: str) -> NoReturn:
    raise AssertionError("A draft runs no command.")


def _on_what_was_objected_to(policy: Policy, objected: list[Objected]) -> tuple[str, str]:
    """What was found and, if that will not do, the fix."""
    samples = [changes for each in objected if (changes := each.changes())]
    if not samples:
        return "No change that was objected to is known, so it was tried on none.", ""
    caught = sum(
        bool(scan_change(each, policy.catalogue, policy, _no_command).violations) for each in samples
    )
    sentence = f"It catches {caught} of {plural(len(samples), 'change')} objected to."
    return sentence, "" if caught else "Make it catch them, or write it as `ask`."


def _places(opened: OpenRun, objected: list[Objected]) -> list[tuple[str, str | None]]:
    """The loops' repositories and branches, first those where it was raised."""
    raised_in = {each.repo for each in objected}
    places = {(repo, loop.branch): None for loop in opened.config.loops.values() for repo in loop.repo}
    return sorted(places, key=lambda place: place[0] not in raised_in)[:MAX_REPOS]


def _at_the_tip(opened: OpenRun, policy: Policy, repo: str, branch: str | None) -> tuple[str, str]:
    engine = opened.claim.engine
    remote = engine.remote(repo, opened.claim.stop)
    with opened.claim.waiting_on_remote():
        _, tip = remote.fetch(branch)
    scan = scan_tree(remote.git, tip, policy.catalogue, policy, _no_command, engine.state / "scans")
    flagged = {each.path for each in scan.violations}
    files = sum(scan.examined.values())
    lines = plural(len(scan.violations), "line")
    sentence = f"In {repo} it flags {lines}, in {len(flagged):,} of {plural(files, 'file')}."
    is_too_wide = len(scan.violations) > TOO_MANY_LINES and len(flagged) > files * TOO_MANY_OF_THE_FILES
    if is_too_wide or scan.broken:
        return sentence, f"That is too much: narrow its pattern or paths. {_examples(scan)}"
    return sentence, ""


def _examples(scan: Scan) -> str:
    lines = [f"{each.path}:{each.line}: {one_line(each.excerpt, 100)}" for each in scan.violations[:3]]
    return "\n".join([*scan.broken.values(), "For example:", *lines])
