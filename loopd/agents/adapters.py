"""The agent CLIs that loopd can run."""

import re

from loopd.agents import claude_code, codex, gemini, opencode
from loopd.agents.adapter import Adapter
from loopd.config.step import AgentName

ADAPTERS: dict[AgentName, Adapter] = {
    "claude-code": claude_code.ADAPTER,
    "codex": codex.ADAPTER,
    "gemini": gemini.ADAPTER,
    "opencode": opencode.ADAPTER,
}

_FOLDERS = r"\.(agents?|claude|codex|cursor|gemini|github|opencode)"
_READ_BY_AGENTS = re.compile(
    rf"(?i)(^|/)(agents?|claude|gemini)(\.\w+)?\.md|^{_FOLDERS}|^(opencode\.json|\.mcp\.json|\.env)"
)


def is_read_by_agents(path: str) -> bool:
    """Whether a file of a repository may hold some agent's rules, settings or hooks."""
    return bool(_READ_BY_AGENTS.search(path))
