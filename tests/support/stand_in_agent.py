"""An agent with no CLI behind it, for quick tests of what the engine does with each outcome.

tests/agent_loops has the same cases with the real CLIs.
"""

import json
from dataclasses import dataclass, replace

from loopd.agents.record import Record
from loopd.config.step import Step
from loopd.engine import step_runner
from loopd.engine.guard_proof import GuardProof
from loopd.steps.run import run_step
from loopd.steps.task import Amount, Result

AGENT = {"agent": "claude-code", "prompt": "Tidy the shop."}


@dataclass(frozen=True)
class Session:
    """It runs a command in the real sandbox, pays, and ends as it is told unless it overspent."""

    run: str = ""
    outcome: str = "done"
    dollars: float = 1
    says: str = "Done."


NEVER_BEGAN = Session(outcome="outage", dollars=0)


def classified(*domains, objections=()):
    """A classifier's step that ended with this answer."""
    text = json.dumps({"domains": domains, "objections": objections})
    return Result("done", exit_code=0, record=Record(text=text))


class StandInAgent:
    def __init__(self, monkeypatch):
        self.sessions = []
        """Taken from the front. Or a function, from the task to its session."""
        self.tasks = []
        self.classify = lambda task: classified()
        monkeypatch.setattr(step_runner, "run_step", self._run_step)
        monkeypatch.setattr(GuardProof, "require", lambda *_: None)

    def _run_step(self, task):
        if not task.step.agent:
            return run_step(task)
        if task.blind:
            return self.classify(task)
        if task.answer_schema:
            passed = {"verdict": "pass", "domains": []}
            return Result("done", exit_code=0, record=Record(answer=passed))
        self.tasks.append(task)
        session = self.sessions(task) if callable(self.sessions) else self.sessions.pop(0)
        result = run_step(replace(task, step=Step(run=session.run or "true"), stop=type(task.stop)()))
        spent = Amount(1000 * session.dollars, session.dollars)
        outcome = "over-budget" if task.pay(spent).dollars < 0 else session.outcome
        record = Record(text=session.says, tokens=int(spent.tokens), cost=spent.dollars)
        record.commands = [session.run] if session.run else []
        detail = "" if outcome == "done" else f"It ended as {outcome}."
        return replace(result, outcome=outcome, detail=detail, record=record)
