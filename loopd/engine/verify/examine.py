"""VERIFY: the catalogue, then the checks, then the reviewers. Each is asked only if the last passed."""

from dataclasses import dataclass, field
from typing import Any

from loopd.change import Change
from loopd.config.step import Step
from loopd.engine import prompts
from loopd.engine.detect.lessons import faults_of_draft
from loopd.engine.open_run import Case
from loopd.engine.verify.review import review
from loopd.errors import LoopdError
from loopd.git.files import with_utf16
from loopd.policy.catalogue import entries as catalogue
from loopd.policy.domains import detect as domains
from loopd.policy.domains.detect import Hit
from loopd.steps.scan import scan_change
from loopd.store.tables import Objection, Proposal
from loopd.text import clip, inert, one_line


@dataclass
class Examination:
    hits: list[Hit] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)


def verify(case: Case, proposal: Proposal, changes: list[Change]) -> Examination:
    found = judge(case, proposal, changes)
    diff = "".join(each.patch for each in changes)
    given = {"files": {"LOOPD_DIFF": diff}, "output": proposal.output}
    if case.loop.checks and not found.objections:
        case.bench.checkout(proposal.commit)
        for command in case.loop.checks:
            _check(case, command, found, given)
    for step in case.loop.reviewer:
        if not found.objections:
            case.bench.checkout(proposal.commit)
            questions = _questions(case, changes)
            prompt = _prompt(case, step, questions, diff, proposal.output)
            _review(case, step, questions, found, given | {"prompt": prompt})
    return found


def recheck(case: Case, proposal: Proposal, changes: list[Change]) -> Examination:
    """Judge again under a changed policy. What the checks and reviewers said stands, if they were asked."""
    questions = _questions(case, changes).items()
    if not all(questions <= each.get("asked", {}).items() for each in proposal.verdicts):
        return verify(case, proposal, changes)
    found = judge(case, proposal, changes)
    found.hits += [Hit(**hit) for hit in proposal.hits if not hit["path"]]
    found.checks, found.verdicts = proposal.checks, proposal.verdicts
    found.objections += [
        each for each in proposal.objections if each["source"] != "catalogue" and each not in found.objections
    ]
    was_stopped = any(each["source"] == "catalogue" for each in proposal.objections)
    # The catalogue kept the checks and reviewers from running, and now no longer objects.
    return verify(case, proposal, changes) if was_stopped and not found.objections else found


def judge(case: Case, proposal: Proposal, changes: list[Change]) -> Examination:
    """Domains and mechanical catalogue entries, under each policy that binds the run."""
    hits: list[Hit] = []
    objections: dict[str, Objection] = {}
    for policy in case.policies:
        hits += domains.detect(changes, policy)
        entries = catalogue.for_proposals(policy, case.tags)
        scan = scan_change(
            with_utf16(case.space.git, changes), entries, policy, case.bench.rule_runner(proposal.commit)
        )
        for rule in scan.broken:
            raise LoopdError(f"The catalogue entry {rule} could not be checked: {scan.inconclusive[rule]}")
        for each in scan.violations:
            text = inert(f"{each.path}:{each.line}: {each.message} [{each.rule}] {each.excerpt}".strip())
            objections[each.key] = Objection(source="catalogue", name=inert(each.key), text=text)
    if case.loop.detect and case.loop.detect.lessons:
        for fault in faults_of_draft(case.config, case.run.finding, changes):
            objections[fault] = Objection(source="check", name="draft", text=inert(fault))
    return Examination(hits=list(dict.fromkeys(hits)), objections=list(objections.values()))


def _check(case: Case, command: str, found: Examination, given: dict[str, Any]) -> None:
    result = case.bench.step("check", Step(run=command), **given)
    if result.outcome == "error":
        raise LoopdError(f"The check `{one_line(command, 80)}` could not run. {result.detail}")
    passed = result.outcome == "done" and result.exit_code == 0
    found.checks.append({"command": command, "passed": passed})
    if not passed:
        how = f"exited {result.exit_code}" if result.outcome == "done" else "ran past limits.timeout"
        said = clip(case.bench.masked(result.stdout + result.stderr), 4000).strip()
        found.objections.append(
            Objection(source="check", name=command, text=f"`{command}` {how}.\n{said}".strip())
        )


def _review(
    case: Case, step: Step, questions: dict[str, str], found: Examination, given: dict[str, Any]
) -> None:
    verdict = review(case.bench, step, list(case.config.policy.domains), **given)
    summary = clip(case.bench.masked(verdict.summary), 1000)
    asked = {"asked": questions} if questions else {}
    found.verdicts.append({"reviewer": step.label, "passed": verdict.passed, "summary": summary, **asked})
    found.hits += [Hit(name, "", 0, "the reviewer says so") for name in verdict.domains]
    found.objections += [
        Objection(source="reviewer", name=step.label, text=case.bench.masked(each)) for each in verdict.faults
    ]


def _questions(case: Case, changes: list[Change]) -> dict[str, str]:
    questions: dict[str, str] = {}
    for policy in reversed(case.policies):
        questions |= catalogue.questions(catalogue.for_proposals(policy, case.tags), policy, changes)
    return questions


def _prompt(case: Case, step: Step, questions: dict[str, str], diff: str, output: str) -> str:
    run = case.run
    own, *tasks = (prompts.task(each, run.loop, run.data, run.attempts) for each in (step, *case.loop.worker))
    tasks = [run.title, *tasks] if case.loop.detect else tasks
    return prompts.for_reviewer(own, tasks, run.requests, questions, case.config.policy.domains, diff, output)
