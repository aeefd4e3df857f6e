"""Antigravity, which loopd examines and guards but does not run."""

import json

from loopd.agents.agent import Agent
from loopd.agents.guard_install import MARK, GuardInstall, UserFile, matcher_entry
from loopd.agents.hook_format import HookFormat
from loopd.agents.rule_files import FrontMatter, RuleFiles
from loopd.agents.skill_format import SHARED_SKILLS, SkillFormat

_SHELL = "run_command"


def _decision_or_denial(guard: str) -> str:
    """Antigravity goes by the decision that its hook prints."""
    denial = json.dumps({"decision": "deny", "reason": MARK})
    return f"{guard} | grep '\"decision\"' || echo '{denial}'"


AGENT = Agent(
    folders=(".agents", ".agent"),
    rules=RuleFiles(
        own=r"\.agents?/(rules\b.*|hooks\.json|(agents|gemini)\.md)",
        files=[["AGENTS.md", "GEMINI.md", ".agents/AGENTS.md", ".agents/GEMINI.md"]],
        fix="Put its rules in AGENTS.md, or in .agents/rules/NAME.md with `trigger: always_on`.",
        folder=r"\.agents/rules/[^/]+\.md",
        front_matter=FrontMatter(
            pattern=r"trigger: +[\"']?(always_on|model_decision|glob|manual)\b",
            example="trigger: always_on",
        ),
        conditional=r"trigger: +[\"']?(model_decision|glob|manual)",
        imports=r"@\[[^\]\n]{0,200}\]\(([^)\s]{1,500})\)",
        import_example="@[rules]({})",
        file_limit=24_000,
        total_limit=80_000,  # 20,000 tokens, at four bytes each.
    ),
    skills=SkillFormat(folders=(SHARED_SKILLS, ".agent/skills")),
    hooks=HookFormat(
        files=[".agents/hooks.json"],
        allows_bom=False,
        named_sets=True,
        event="PreToolUse",
        shell=_SHELL,
        tools=("view_file", "write_to_file", "replace_file_content", "grep_search"),
        timeout_unit="whole-seconds",
    ),
    guard=GuardInstall(
        user_file=UserFile(".gemini", "config/hooks.json"),
        hook=lambda command: matcher_entry(_SHELL, command),
        command=_decision_or_denial,
    ),
)
