"""`detect.doctor`: rules, skills and hooks that do not work."""

from loopd.agents.adapters import ADAPTERS
from loopd.config.step import Step
from loopd.doctor import probe
from loopd.doctor.examine import prove_on_copy, read
from loopd.doctor.files import Files
from loopd.doctor.report import Problem
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.steps.run import version
from loopd.text import one_line, scrub


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect
    runner.space.checkout(runner.space.base)
    files = Files(runner.space.tree)
    report = read(files, list(dict.fromkeys(runner.loop.detect.doctor or [])))
    for agent in ADAPTERS:
        task = runner.task(Step(agent=agent))
        if agent not in report.examined or not version(task):
            continue
        # Watching a repository must not run its hooks unconfined.
        if task.sandbox.kind == "host":
            report.add(prove_on_copy(files, agent))
        else:
            report.add(probe.prove_at_base(runner.space, task, runner.engine.state))
    runner.claim.check()

    proved = {each.agent for each in report.proved if each.guard}
    return Detection(
        [_found(each) for each in report.problems],
        unknown_prefixes=tuple(f"{agent}:proof " for agent in report.examined if agent not in proved),
        evidence={
            "examined": report.examined,
            "proved": [each._asdict() for each in report.proved],
            "advice": [one_line(scrub(str(each)), 500) for each in report.advice],
        },
    )


def _found(problem: Problem) -> Found:
    key = one_line(f"{problem.agent}:{problem.kind}:{problem.file}", 500)
    title = one_line(scrub(str(problem)), 500)
    data = {"agent": problem.agent, "file": scrub(problem.file), "message": scrub(problem.message)}
    return Found(key, title, data=data)
