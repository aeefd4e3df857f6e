"""No agent spends a token before its guard has been seen to block, with this CLI, sandbox and rules."""

from collections.abc import Sequence
from importlib import metadata
from typing import TYPE_CHECKING, Any

from sqlmodel import Session

from loopd.agents.adapters import ADAPTERS, is_read_by_agents
from loopd.config.step import Step
from loopd.doctor import probe
from loopd.doctor.files import Files
from loopd.doctor.report import Report
from loopd.doctor.rules import Rules
from loopd.engine.state import notices
from loopd.errors import LoopdError
from loopd.git.command import split
from loopd.git.workspace import workspace
from loopd.sandbox.kinds import kind_of
from loopd.steps.run import version
from loopd.steps.task import Task
from loopd.store import audit, facts
from loopd.text import digest, one_line, scrub

if TYPE_CHECKING:
    from loopd.engine.step_runner import Bench

KEPT = 20
MAX_REPORTED = 20


def require(bench: "Bench", chosen: Step) -> None:
    """The loop's other agents are proved too: a reviewer's dead guard must not waste the worker's tokens."""
    rows = split(bench.space.git.raw("ls-tree", "-r", "-z", "--full-tree", bench.space.base_tree))
    steps = {(step.agent, step.model): step for step in [chosen, *bench.loop.worker, *bench.loop.reviewer]}
    for step in steps.values():
        if step.agent:
            _require(bench, bench.task(step), rows)


def _require(bench: "Bench", task: Task, rows: list[str]) -> None:
    name = f"proof:{bench.name}:{task.step.agent}:{bench.remote.url if bench.remote else ''}"
    with bench.engine.db.read() as session:
        last = facts.get(session, name, {})
    runner = _runner(task)
    if runner in last.get("runners", []) and last["rules"] == _rules(rows, last["watched"]):
        return
    report, watched = _prove(bench, task)
    bench.claim.check()
    if not report.proved[0].guard:
        cause = next(each.message for each in report.problems if each.kind == "proof of guard")
        raise LoopdError(f"{task.step.agent} was not started. {cause}")
    with bench.engine.db.write() as session:
        last, rules = facts.get(session, name, {}), _rules(rows, watched)
        runners = [runner, *(last["runners"] if last.get("rules") == rules else [])][:KEPT]
        problems = _announce(session, bench, report, last.get("problems", {}))
        proof = {"runners": runners, "rules": rules, "watched": watched, "problems": problems}
        facts.put(session, name, proof)


def _runner(task: Task) -> str:
    """Everything but the repository that a proof depends on."""
    assert task.step.agent
    program = ADAPTERS[task.step.agent].program
    cli = (installed := version(task)) and [installed, kind_of(task.sandbox).identity(task.sandbox, program)]
    return digest(repr([cli, task.step.model, task.sandbox, metadata.version("loopd-daemon")]))


def _rules(rows: list[str], watched: Sequence[str]) -> str:
    names = set(watched)
    pairs = (row.split("\t", 1) for row in rows)
    read = [(blob, path) for blob, path in pairs if path in names or is_read_by_agents(path)]
    return digest(repr(read))


def _prove(bench: "Bench", task: Task) -> tuple[Report, list[str]]:
    """In a workspace of its own, so that the run's is left as it is."""
    with workspace(bench.engine.state / "work", bench.space.objects, bench.space.base) as space:
        space.checkout(space.base)
        rules = Rules(task.step.label, Files(space.tree))
        report, watched = Report(list(rules.problems())), rules.depends_on
        report.add(probe.prove_at_base(space, task, bench.engine.state))
    return report, watched


def _announce(session: Session, bench: "Bench", report: Report, known: dict[str, Any]) -> dict[str, str]:
    """Record the proof, and tell people of the problems that are new."""
    problems = {
        one_line(f"{each.kind}:{each.file}", 500): one_line(scrub(str(each)), 500)
        for each in report.problems[:MAX_REPORTED]
    }
    proof, at = report.proved[0], {"loop": bench.name, "run": bench.run_id or ""}
    audit.record(session, "proof.passed", **at, **proof._asdict())
    if new := [text for key, text in problems.items() if key not in known]:
        audit.record(session, "rules.unread", **at, problems=new)
        title = f"{bench.name}: {proof.agent} does not get its rules as they are written"
        notices.send(session, bench.config, title, "\n".join(new), **at)
    return problems
