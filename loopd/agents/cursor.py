"""Cursor, which loopd examines and guards but does not run."""

from loopd.agents.agent import Agent
from loopd.agents.guard_install import GuardInstall, UserFile, exit_2_on_failure
from loopd.agents.hook_format import HookFormat
from loopd.agents.rule_files import FrontMatter, RuleFiles
from loopd.agents.skill_format import SHARED_SKILLS, SkillFormat


def _permission_or_exit_2(guard: str) -> str:
    return exit_2_on_failure(guard + """ && echo '{"permission":"allow"}'""")


AGENT = Agent(
    folders=(".cursor",),
    rules=RuleFiles(
        own=r"\.cursorrules|\.cursor/.*",
        files=[["AGENTS.md", "CLAUDE.md"]],
        fix="Put its rules in AGENTS.md, or in .cursor/rules/NAME.mdc with `alwaysApply: true`.",
        obsolete=r"\.cursorrules",
        folder=r"\.cursor/rules/.+\.mdc",
        front_matter=FrontMatter("(alwaysApply|globs|description):", "alwaysApply: true"),
        follows_references=True,
    ),
    skills=SkillFormat(folders=(".cursor/skills", SHARED_SKILLS, ".claude/skills", ".codex/skills")),
    hooks=HookFormat(
        files=[".cursor/hooks.json"],
        version=1,
        event="beforeShellExecution",
    ),
    guard=GuardInstall(
        user_file=UserFile(".cursor", "hooks.json"),
        hook=lambda command: {"command": command, "failClosed": True},
        command=_permission_or_exit_2,
    ),
)
