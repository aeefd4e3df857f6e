"""No agent spends a token before its guard has been seen to block, with this CLI, sandbox and rules."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib import metadata

from sqlmodel import Session

from loopd.agents.adapters import ADAPTERS, is_read_by_agents
from loopd.config.folder import Config
from loopd.doctor import probe
from loopd.doctor.files import Files
from loopd.doctor.report import Report
from loopd.doctor.rules import Rules
from loopd.doctor.skills import Skills
from loopd.engine.state import notices
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError
from loopd.git.checkouts import workspace
from loopd.git.command import split
from loopd.git.workspace import Workspace
from loopd.sandbox.kinds import kind_of
from loopd.steps.run import version
from loopd.steps.task import Task
from loopd.store import audit, facts
from loopd.text import digest, one_line, scrub

MAX_RUNNERS = 20
MAX_REPORTED = 20


@dataclass(frozen=True)
class _Proved:
    """What is remembered of one agent, in one loop, on one repository."""

    runners: list[str] = field(default_factory=list)
    """Each combination of CLI, model and sandbox that was proved on these rules."""
    rules: str = ""
    """A hash of the files that the agent reads."""
    watched: list[str] = field(default_factory=list)
    """Further files that its rules import."""
    problems: dict[str, str] = field(default_factory=dict)


@dataclass
class GuardProof:
    claim: Claim
    config: Config
    loop_name: str
    run_id: str
    repo_url: str
    space: Workspace

    def require(self, task: Task) -> None:
        """Prove the task's agent, unless nothing has changed since its last proof."""
        db = self.claim.engine.db
        fact = f"proof:{self.loop_name}:{task.step.agent}:{self.repo_url}"
        runner = _runner_hash(task)
        with db.read() as session:
            last = _Proved(**facts.get(session, fact, {}))
        if runner in last.runners and last.rules == self._rules_hash(last.watched):
            return

        report, watched = self._prove(task)
        self.claim.check()
        if not report.proved[0].guard:
            cause = next(each.message for each in report.problems if each.kind == "proof of guard")
            raise LoopdError(f"{task.step.agent} was not started. {cause}")

        rules = self._rules_hash(watched)
        with db.write() as session:
            last = _Proved(**facts.get(session, fact, {}))
            still_proved = last.runners if last.rules == rules else []
            runners = [runner, *still_proved][:MAX_RUNNERS]
            problems = self._announce(session, report, last.problems)
            facts.put(session, fact, asdict(_Proved(runners, rules, watched, problems)))

    @cached_property
    def _base_files(self) -> list[str]:
        return split(self.space.git.raw("ls-tree", "-r", "-z", "--full-tree", self.space.base_tree))

    def _rules_hash(self, watched: Collection[str]) -> str:
        imported = set(watched)
        read = []
        for row in self._base_files:
            blob, path = row.split("\t", 1)
            if path in imported or is_read_by_agents(path):
                read.append((blob, path))
        return digest(repr(read))

    def _prove(self, task: Task) -> tuple[Report, list[str]]:
        """In a workspace of its own, so that the run's is left as it is."""
        state = self.claim.engine.state
        with workspace(state / "work", self.space.objects, self.space.base) as space:
            space.checkout(space.base)
            rules = Rules(task.step.label, Files(space.tree))
            skills = Skills(rules.agent, rules.files, rules)
            report = Report([*rules.problems(), *skills.problems()])
            watched = rules.depends_on
            report.add(probe.prove_at_base(space, task, state))
        return report, watched

    def _announce(self, session: Session, report: Report, known: Collection[str]) -> dict[str, str]:
        """Record the proof, and tell people of the problems that are new."""
        problems = {}
        for problem in report.problems[:MAX_REPORTED]:
            key = one_line(f"{problem.kind}:{problem.file}", 500)
            problems[key] = one_line(scrub(str(problem)), 500)
        proof = report.proved[0]
        audit.record(session, "proof.passed", loop=self.loop_name, run=self.run_id, **proof._asdict())
        new = [text for key, text in problems.items() if key not in known]
        if new:
            audit.record(session, "rules.unread", loop=self.loop_name, run=self.run_id, problems=new)
            title = f"{self.loop_name}: {proof.agent} does not get its rules as they are written"
            notices.send(session, self.config, title, "\n".join(new), loop=self.loop_name, run=self.run_id)
        return problems


def _runner_hash(task: Task) -> str:
    """Everything but the repository that a proof depends on."""
    assert task.step.agent
    cli = None
    if installed := version(task):
        program = ADAPTERS[task.step.agent].program
        cli = [installed, kind_of(task.sandbox).identity(task.sandbox, program)]
    return digest(repr([cli, task.step.model, task.sandbox, metadata.version("loopd-daemon")]))
