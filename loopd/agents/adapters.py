"""The table of the agents that loopd knows, and what follows from it."""

import re
from collections.abc import Iterable
from typing import cast

from loopd.agents import antigravity, claude_code, codex, copilot, cursor, gemini, opencode
from loopd.agents.adapter import Adapter
from loopd.agents.agent import Agent
from loopd.agents.narration import Narrator
from loopd.config.step import AgentName

AGENTS: dict[str, Agent] = {
    "claude-code": claude_code.AGENT,
    "codex": codex.AGENT,
    "gemini": gemini.AGENT,
    "opencode": opencode.AGENT,
    "antigravity": antigravity.AGENT,
    "cursor": cursor.AGENT,
    "copilot": copilot.AGENT,
}

ADAPTERS: dict[AgentName, Adapter] = {
    cast(AgentName, name): agent.adapter for name, agent in AGENTS.items() if agent.adapter
}
"""Those that loopd can run."""


def readable(agent: str, transcript: str) -> str:
    """A stored transcript as a person reads it. One that holds no events stays as it is."""
    if agent not in ADAPTERS or not transcript.startswith("{"):
        return transcript
    narrator = Narrator(ADAPTERS[agent].narrate)
    return narrator.read(transcript) + narrator.end()


def any_of(patterns: Iterable[str]) -> str:
    """One pattern for several, of which some may be empty."""
    return "(" + "|".join(sorted(set(patterns) - {""})) + ")"


def _folders(agents: Iterable[Agent]) -> str:
    return any_of(re.escape(folder) for agent in agents for folder in agent.folders)


AGENT_FOLDERS = _folders(AGENTS.values())
"""A pattern for the name of any agent's folder."""
MAIN_RULE_FILES = {agent.rules.main for agent in AGENTS.values()}

_STEMS = any_of(name.removesuffix(".md") for name in MAIN_RULE_FILES)
_SETTINGS = any_of(re.escape(name) for agent in AGENTS.values() for name in agent.settings)
_ANY_RULES = re.compile(rf"(^|/)({_STEMS}|AGENT)(\.\w+)?\.md", re.IGNORECASE)
_ANY_SETTINGS = re.compile(f"{AGENT_FOLDERS}|{_SETTINGS}", re.IGNORECASE)
_RULES_OR_SKILL = re.compile(rf"(^|/)({_STEMS}|SKILL)[\w.]*\.md$")
_IN_FOLDER = re.compile(f"(^|/){_folders(AGENTS[name] for name in ADAPTERS)}/")


def is_read_by_agents(path: str) -> bool:
    """Whether a file may hold some agent's rules, settings or hooks. Doubt is a yes."""
    return bool(_ANY_RULES.search(path) or _ANY_SETTINGS.match(path))


def is_rule_file(path: str) -> bool:
    """Whether a file is a rule file, a skill, or in the folder of an agent that loopd runs."""
    return bool(_RULES_OR_SKILL.search(path) or _IN_FOLDER.search(path))
