"""The doctor, on one repository."""

import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from loopd.agents.adapters import ADAPTERS, AGENT_FOLDERS, AGENTS, any_of
from loopd.agents.rule_files import SHARED_RULES
from loopd.config.policy import Policy
from loopd.config.settings import Settings
from loopd.config.step import AgentName, Sandbox, Step
from loopd.doctor import hooks, probe, unused_scripts
from loopd.doctor.files import MAX_BYTES, Files
from loopd.doctor.in_use import agents_in_use
from loopd.doctor.report import Problem, Report
from loopd.doctor.rules import Rules
from loopd.doctor.skills import Skills
from loopd.git import directory
from loopd.sandbox.host import search_path
from loopd.sandbox.kinds import unavailable
from loopd.sandbox.machine import is_linux
from loopd.sandbox.scratch import new_scratch
from loopd.steps.task import Task


def read(files: Files, agents: Sequence[str]) -> Report:
    """What the files alone show. With no agents named, for those that the repository shows signs of."""
    report = Report()
    if not agents:
        agents, report.advice = agents_in_use(files)
    for agent in agents:
        report.add(_read_for(agent, files))
    return report


def _read_for(agent: str, files: Files) -> Report:
    rules = Rules(agent, files)
    skills = Skills(agent, files, rules)
    examined = [*rules.examined, *skills.examined, *hooks.hook_files(agent, files)]
    report = Report(examined={agent: examined})
    for remark in chain(
        rules.remarks(),
        skills.remarks(),
        hooks.problems(agent, files),
        unused_scripts.remarks(agent, files),
    ):
        if isinstance(remark, Problem):
            report.problems.append(remark)
        else:
            report.advice.append(remark)
    return report


def examine(root: Path, agents: Sequence[str]) -> Report:
    """A person's own checkout, with a proof for each CLI on the PATH."""
    files = Files(root)
    report = read(files, agents)
    for agent in report.examined:
        if AGENTS[agent].rules.hidden_from_above:
            report.problems += _hidden_from_above(agent, files)
    if not is_linux():
        return report
    installed = [name for name in ADAPTERS if name in report.examined and _has(ADAPTERS[name].program)]
    with ThreadPoolExecutor(2) as pool:
        for proved in pool.map(lambda agent: prove_on_copy(files, agent), installed):
            report.add(proved)
    return report


def _has(program: str) -> bool:
    return bool(shutil.which(program, path=search_path()))


def _hidden_from_above(agent: str, files: Files) -> list[Problem]:
    first_read = next(iter(Rules(agent, files).at_start), None)
    if first_read != SHARED_RULES:
        return []
    main = AGENTS[agent].rules.main
    for folder in files.root.parents:
        if (folder / main).is_file():
            cause = f"This file is not read, since {folder / main} hides it."
            fix = f"Add a {main} here with the line @{SHARED_RULES}."
            return [Problem(agent, SHARED_RULES, "unread", f"{cause} {fix}")]
    return []


def prove_on_copy(files: Files, agent: AgentName) -> Report:
    """With no sandbox to hold a repository's hooks, only its Markdown rules are copied."""
    sealed = _has("socat") and not unavailable(Sandbox(kind="bubblewrap"))
    rules = list(Rules(agent, files).at_start)
    paths = [*rules, *_settings(files)] if sealed else [path for path in rules if path.endswith(".md")]
    with new_scratch() as scratch:
        copy = scratch.path.resolve() / "tree"
        directory.create(copy / ".git", "", bare=False)
        for path in set(paths):
            _copy(files, path, copy)
        sandbox = Sandbox(kind="bubblewrap" if sealed else "host")
        report = probe.prove(Task(Step(agent=agent), copy, sandbox, Settings(), Policy(), probe.TIMEOUT))
    report.proved = [each._replace(rules_only=not sealed) for each in report.proved]
    return report


def _settings(files: Files) -> list[str]:
    """The top folder's files, the agents' folders, and the scripts that their settings name."""
    elsewhere = any_of(agent.hooks.named_in for agent in AGENTS.values())
    texts = map(files.text, files.matching(rf"{AGENT_FOLDERS}/[^/]+\.json|{elsewhere}"))
    words = {word for text in texts for word in re.findall(r"[\w.-]+", text)}
    named = [path for path in files.paths if path.rpartition("/")[2] in words]
    return files.matching(rf"[^/]+|{AGENT_FOLDERS}/.+") + named


def _copy(files: Files, path: str, copy: Path) -> None:
    target = (copy / path).resolve()
    if (real := files.real(path)) and real.stat().st_size <= MAX_BYTES and target.is_relative_to(copy):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(real, target)
