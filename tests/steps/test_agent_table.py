"""What cannot import the table of agents is held to it here."""

import json
from typing import get_args

import pytest
from pathspec import GitIgnoreSpec

from loopd.agents.adapters import ADAPTERS, AGENTS, is_read_by_agents, is_rule_file
from loopd.config.loop import DoctorAgent
from loopd.config.policy import built_in
from loopd.config.step import AgentName
from loopd.policy.guard import answer


def files_of(agent):
    paths = [glob.replace("*", "any") for glob in agent.hooks.files]
    for group in agent.rules.files:
        paths += group
    return [*paths, *agent.settings]


def test_loop_files_may_name_just_the_agents_in_the_table():
    assert set(get_args(DoctorAgent)) == set(AGENTS)
    assert set(get_args(AgentName)) == set(ADAPTERS)


def test_the_guard_judges_every_agents_shell_tool():
    tools = {agent.hooks.shell for agent in AGENTS.values() if agent.hooks.shell}
    tools |= {adapter.shell_tool for adapter in ADAPTERS.values()}
    for tool in tools:
        call = {"tool_name": tool, "tool_input": {"command": "git push --force origin main"}}
        denial = answer(json.dumps(call).encode(), built_in(), "/workspace")
        assert "denied this command" in str(denial), tool


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_files_are_watched_and_lie_in_a_sensitive_domain(name):
    domains = [GitIgnoreSpec.from_lines(each.paths) for each in built_in().domains.values()]
    for path in files_of(AGENTS[name]):
        assert is_read_by_agents(path), path
        assert any(domain.match_file(path) for domain in domains), path


@pytest.mark.parametrize(
    ("path", "is_read", "is_rule"),
    [
        ("pkg/CLAUDE.local.md", True, True),
        (".agents/skills/lint/run.sh", True, True),
        ("agent.md", True, False),
        (".github/hooks/guard.json", True, False),
        ("skills/lint/SKILL.md", False, True),
        ("src/agents.py", False, False),
        ("README.md", False, False),
    ],
)
def test_agents_files_are_told_from_others(path, is_read, is_rule):
    assert is_read_by_agents(path) == is_read
    assert is_rule_file(path) == is_rule
