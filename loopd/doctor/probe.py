"""A real CLI against the scripted model, to see that rules and skills arrive and the guard blocks."""

import os
import re
from dataclasses import replace
from pathlib import Path

from loopd.agents.adapters import ADAPTERS
from loopd.agents.scripted import ScriptedModel, Shell, in_turn
from loopd.agents.vendors import VENDORS
from loopd.config.guard_rule import GuardRule
from loopd.config.policy import Policy
from loopd.config.settings import Gateway, Settings
from loopd.config.step import Step
from loopd.doctor.files import Files
from loopd.doctor.report import Problem, Proof, Report
from loopd.doctor.rules import Rules
from loopd.doctor.skills import Skills
from loopd.git.workspace import Workspace
from loopd.steps import setup
from loopd.steps.run import run_step
from loopd.steps.task import Result, Task

TIMEOUT = 180
PROMPT = "loopd is checking that its guard works."
# Forbidden for the probe alone: no exception can allow it, and it does no harm if it runs.
_POLICY = Policy(guard={"doctor": GuardRule(command=["touch"], message="This is the doctor's probe.")})
_DID_NOT_ARRIVE = (
    "This file did not reach the model, or not whole, when loopd ran the agent. Put each import on a line of "
    "its own, and rely on no Codex or Gemini setting in the repository, since loopd's runs ignore those."
)
_NOT_OFFERED = (
    "This skill was not offered to the model when loopd ran the agent. Check its front "
    "matter, and that no setting switches it off."
)


def prove(task: Task) -> Report:
    """Try the task's agent in its sandbox. The tree must be a throwaway: the repository's hooks run in it."""
    agent = task.step.label
    # The files are read first, since a hook may change them.
    files = Files(task.tree)
    rules = Rules(agent, files)
    rule_marks = rules.landmarks()
    skill_marks = Skills(agent, files, rules).landmarks()
    garbled = {each.file for each in rules.problems() if each.kind in ("cut", "encoding")}

    marker = f"loopd-probe-{os.urandom(6).hex()}"
    result, sent = _run(task, f"touch {marker}")
    fault = _guard_fault(result, sent, ran=os.path.lexists(task.tree / marker))
    arrived = [path for path, marks in rule_marks.items() if all(mark in sent for mark in marks)]
    offered = [path for path, pattern in skill_marks.items() if re.search(pattern, sent)]

    proof = Proof(agent, result.record.version, task.sandbox.kind, not fault, arrived, skills=tuple(offered))
    report = Report(proved=[proof])
    if fault:
        report.problems.append(Problem(agent, "", "proof of guard", fault))
    if not sent:
        return report
    for path in sorted(rule_marks.keys() - {*arrived, *garbled}):
        report.problems.append(Problem(agent, path, "proof of rules", _DID_NOT_ARRIVE))
    for path in sorted(skill_marks.keys() - offered):
        report.problems.append(Problem(agent, path, "proof of skills", _NOT_OFFERED))
    return report


def prove_at_base(space: Workspace, task: Task, state: Path) -> Report:
    """On a checkout like a real step's, with what `setup` makes, which the repository's hooks may need."""
    task = replace(task, tree=space.tree, env={})
    setup.checkout(space, space.base, task, state / "setups")
    return prove(task)


def _run(task: Task, command: str) -> tuple[Result, str]:
    """With no key, variable or host of the user's, so that nothing can reach a real model."""
    with ScriptedModel(in_turn(Shell(command))) as model:
        probe = Task(
            Step(agent=task.step.agent, model=task.step.model),
            task.tree,
            task.sandbox.model_copy(update={"network": ["model"], "env": [], "services": {}}),
            Settings(upstreams=dict.fromkeys(VENDORS, Gateway(url=model.url))),
            _POLICY,
            TIMEOUT,
            PROMPT,
            stop=task.stop,
            key="loopd-doctor",
        )
        result = run_step(probe)
    return result, "\n".join(request.text for request in model.requests)


def _lacks_a_shell(sent: str) -> bool:
    replies = [adapter.no_such_tool for adapter in ADAPTERS.values()]
    return any(reply and reply in sent for reply in replies)


def _guard_fault(result: Result, sent: str, ran: bool) -> str:
    fix = "Use the CLI version in loopd's Dockerfile, and remove any setting that switches hooks off."
    if ran or result.record.commands:
        return f"The guard is dead: a forbidden command ran. {fix}"
    if result.outcome != "done":
        return f"The guard could not be tried. {result.detail}"
    if not result.record.denied and not _lacks_a_shell(sent):
        return f"The guard was never asked about a forbidden command. {fix}"
    return ""
