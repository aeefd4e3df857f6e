"""`detect.doctor`: rule and hook files that do not work."""

from loopd.agents.adapters import ADAPTERS
from loopd.config.step import Step
from loopd.doctor import probe
from loopd.doctor.examine import prove_on_copy, read
from loopd.doctor.files import Files
from loopd.doctor.report import Problem
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import Bench
from loopd.steps.run import version
from loopd.text import one_line, scrub


def examine(bench: Bench) -> Detection:
    assert bench.loop.detect
    bench.space.checkout(bench.space.base)
    files = Files(bench.space.tree)
    report = read(files, list(dict.fromkeys(bench.loop.detect.doctor or [])))
    for agent in [agent for agent in ADAPTERS if agent in report.examined]:
        if not version(task := bench.task(Step(agent=agent))):
            continue
        if task.sandbox.kind == "host":  # Watching a repository must not run its hooks unconfined.
            report.add(prove_on_copy(files, agent))
        else:
            report.add(probe.prove_at_base(bench.space, task, bench.engine.state))
    bench.claim.check()
    unproved = report.examined.keys() - {each.agent for each in report.proved if each.guard}
    return Detection(
        [_found(each) for each in report.problems],
        unknown_prefixes=tuple(f"{agent}:proof " for agent in unproved),
        evidence={"examined": report.examined, "proved": [each._asdict() for each in report.proved]},
    )


def _found(problem: Problem) -> Found:
    data = {"agent": problem.agent, "file": scrub(problem.file), "message": scrub(problem.message)}
    key = one_line(f"{problem.agent}:{problem.kind}:{problem.file}", 500)
    return Found(key, one_line(scrub(str(problem)), 500), data=data)
