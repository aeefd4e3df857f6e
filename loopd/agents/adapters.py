"""The agent CLIs that loopd can run."""

from loopd.agents import claude_code, codex, gemini, opencode
from loopd.agents.adapter import Adapter
from loopd.config.step import AgentName

ADAPTERS: dict[AgentName, Adapter] = {
    "claude-code": claude_code.ADAPTER,
    "codex": codex.ADAPTER,
    "gemini": gemini.ADAPTER,
    "opencode": opencode.ADAPTER,
}
