"""All that loopd knows about one agent."""

from dataclasses import dataclass

from loopd.agents.adapter import Adapter
from loopd.agents.guard_install import GuardInstall
from loopd.agents.hook_format import HookFormat
from loopd.agents.rule_files import RuleFiles
from loopd.agents.skill_format import SkillFormat


@dataclass(frozen=True)
class Agent:
    folders: tuple[str, ...]
    """The folders at the top of a repository that hold its rules, skills or hooks."""
    rules: RuleFiles
    skills: SkillFormat
    hooks: HookFormat
    guard: GuardInstall
    settings: tuple[str, ...] = ()
    """The other files that it reads at the top of a repository."""
    adapter: Adapter | None = None
    """How to run it. Without one, loopd can only examine it and install its guard."""
