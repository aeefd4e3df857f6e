"""GitHub Copilot, which loopd examines and guards but does not run."""

from loopd.agents.agent import Agent
from loopd.agents.guard_install import NAME, TIMEOUT_SECONDS, GuardInstall, HookEntry, UserFile
from loopd.agents.hook_format import HookFormat
from loopd.agents.rule_files import AT_PATH, FrontMatter, RuleFiles
from loopd.agents.skill_format import SHARED_SKILLS, SkillFormat


def _guard_entry(command: str) -> HookEntry:
    return {"type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS}


AGENT = Agent(
    folders=(".github",),
    rules=RuleFiles(
        own=r"(\.github/)?copilot[-_]instructions\.md.*|\.github/(instructions|hooks)\b.*",
        files=[[".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"]],
        fix="Put its rules in AGENTS.md, or in .github/instructions/NAME.instructions.md.",
        names="copilot[-_]instructions",
        folder=r"\.github/instructions/.+\.instructions\.md",
        front_matter=FrontMatter("(applyTo|description):", 'applyTo: "**"'),
        imports=AT_PATH,
        imports_not_in=r"GEMINI\.md|.*\.instructions\.md",
    ),
    skills=SkillFormat(folders=(".github/skills", SHARED_SKILLS, ".claude/skills")),
    hooks=HookFormat(
        files=[".github/hooks/*.json"],
        misplaced=(".github/hooks.json",),
        version=1,
        event="preToolUse",
        timeout_key="timeoutSec",
    ),
    guard=GuardInstall(
        user_file=UserFile(".copilot", f"hooks/{NAME}.json", variable="COPILOT_HOME"),
        hook=_guard_entry,
        still_to_do="Under -p, trust the folder or set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
    ),
)
