"""The doctor, on a loopd folder: has each loop what it needs to run?"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopd.agents.adapters import ADAPTERS
from loopd.config.folder import Config, own_state
from loopd.config.loop import Loop
from loopd.doctor import probe
from loopd.doctor.examine import read
from loopd.doctor.files import Files
from loopd.doctor.forges import examine_forges
from loopd.doctor.report import Problem, Report
from loopd.errors import LoopdError
from loopd.forges import hosting
from loopd.git.checkouts import workspace
from loopd.sandbox.kinds import unavailable
from loopd.steps.proxy.tool_access import tools_for
from loopd.steps.signing import committer_for
from loopd.steps.task import Task
from loopd.steps.upstream import upstream_for


def examine_loops(config: Config, agents: Sequence[str]) -> Report:
    report = examine_forges(config)
    for each in config.problems:
        report.problems.append(Problem("", each.file, "settings", f"Line {each.line}: {each.message}"))
    files = {Path(file).stem: file for file in config.documents if not file.startswith("policies/")}
    done: set[str] = set()
    for name, loop in sorted(config.loops.items()):
        sandbox, file, timeout = config.settings.sandbox_for(loop.sandbox), files[name], loop.limits.timeout
        steps = [step for step in loop.agent_steps if not agents or step.agent in agents]
        tasks = [Task(step, Path(), sandbox, config.settings, config.policy, timeout) for step in steps]
        watched = (loop.detect and loop.detect.doctor) or []
        named = list(agents) or [*(step.label for step in steps), *watched]
        report.problems += _missing_keys(tasks, file)
        report.problems += _missing_tokens(config, loop, file)
        report.problems += _signing_key(config, loop, file)
        if (loop.worker or (loop.detect and loop.detect.check)) and (cause := unavailable(sandbox)):
            report.problems.append(Problem("", file, "sandbox", cause))
            tasks = []
        for repo in (loop.repo or [""]) if named else []:
            if (inputs := repr([repo, loop.branch, sandbox, steps, named])) not in done:
                done.add(inputs)
                report.add(_examine(config, loop, repo, named, tasks, file), repo)
    return report


def _missing_keys(tasks: list[Task], file: str) -> Iterator[Problem]:
    for task in tasks:
        assert task.step.agent
        try:
            upstream_for(task, ADAPTERS[task.step.agent])
        except LoopdError as error:
            yield Problem(task.step.agent, file, "key", str(error))


def _missing_tokens(config: Config, loop: Loop, file: str) -> Iterator[Problem]:
    sandbox = config.settings.sandbox_for(loop.sandbox)
    for _, _, step in loop.steps:
        try:
            tools_for(Task(step, Path(), sandbox, config.settings, config.policy, loop.limits.timeout))
        except LoopdError as error:
            yield Problem(step.label, file, "key", str(error))


def _signing_key(config: Config, loop: Loop, file: str) -> Iterator[Problem]:
    try:
        committer_for(config, loop)
    except LoopdError as error:
        yield Problem("", file, "key", str(error))


def _examine(
    config: Config, loop: Loop, repo: str, agents: list[str], tasks: list[Task], file: str
) -> Report:
    state, report = own_state(config.root), Report()
    remote = hosting.remote(repo, config.root, state / "mirrors", config.settings) if repo else None
    try:
        base = remote.fetch(loop.branch)[1] if remote else ""
        with workspace(state / "work", remote.objects if remote else None, base) as space:
            space.checkout(base)
            report.add(read(Files(space.tree), list(dict.fromkeys(agents))))
            for task in tasks:
                report.add(probe.prove_at_base(space, task, state))
    except LoopdError as error:
        report.problems.append(Problem("", "", "repository", str(error)))
    report.problems = [each._replace(file=each.file or file) for each in report.problems]
    return report
