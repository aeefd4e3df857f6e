"""Which rule files each agent reads."""

import re
import tomllib
from contextlib import suppress
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from loopd.doctor.files import Files

AT_PATH = r"(?<!\S)@([^\s@]{1,500})"
AT_LINK = r"@\[[^\]\n]{0,200}\]\(([^)\s]{1,500})\)"


class Reader(NamedTuple):
    own: str
    """A pattern for the paths that are meant for this agent, whatever their case."""
    files: list[list[str]]
    """The first group that has a file hides the groups after it."""
    fix: str
    """How to make it read the file {}."""
    folder: str = ""
    """A pattern for the rule files in its own folder."""
    front_matter: tuple[str, str] | None = None
    """A pattern that the front matter of those must hold, and a line that would do."""
    imports: str = ""
    imports_not_in: str = ""
    nested: bool = True
    """Whether it reads a subfolder's file on getting there."""
    file_limit: int | None = None
    total_limit: int | None = None
    also: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


READERS = {
    "claude-code": Reader(
        own=r"claude(\.local)?\.md.*|\.claude/.*",
        files=[["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"], ["AGENTS.md", ".claude/AGENTS.md"]],
        fix="Add the line @{} to CLAUDE.md.",
        folder=r"\.claude/rules/.+\.md",
        imports=AT_PATH,
    ),
    "codex": Reader(
        own=r"agents?(\.override)?\.md.*|\.codex/.*",
        files=[["AGENTS.override.md"], ["AGENTS.md"]],
        fix="Put its rules in AGENTS.md.",
        nested=False,
        total_limit=32_768,
    ),
    "gemini": Reader(
        own=r"gemini\.md.*|\.gemini/.*",
        files=[["GEMINI.md"]],
        fix="Add the line @./{} to GEMINI.md.",
        imports=AT_PATH,
    ),
    "opencode": Reader(
        own=r"opencode\.jsonc?|\.opencode/.*",
        files=[["AGENTS.md"], ["CLAUDE.md"]],
        fix='Put its rules in AGENTS.md, or list it under "instructions" in opencode.json.',
    ),
    "antigravity": Reader(
        own=r"\.agents?/(rules\b.*|hooks\.json|(agents|gemini)\.md)",
        files=[["AGENTS.md", "GEMINI.md", ".agents/AGENTS.md", ".agents/GEMINI.md"]],
        fix="Put its rules in AGENTS.md, or in .agents/rules/NAME.md with `trigger: always_on`.",
        folder=r"\.agents/rules/[^/]+\.md",
        front_matter=(r"trigger: +[\"']?(always_on|model_decision|glob|manual)\b", "trigger: always_on"),
        imports=AT_LINK,
        file_limit=24_000,
        total_limit=80_000,  # 20,000 tokens, at four bytes each.
    ),
    "cursor": Reader(
        own=r"\.cursorrules|\.cursor/.*",
        files=[["AGENTS.md", "CLAUDE.md"]],
        fix="Put its rules in AGENTS.md, or in .cursor/rules/NAME.mdc with `alwaysApply: true`.",
        folder=r"\.cursor/rules/.+\.mdc",
        front_matter=("(alwaysApply|globs|description):", "alwaysApply: true"),
    ),
    "copilot": Reader(
        own=r"(\.github/)?copilot[-_]instructions\.md.*|\.github/(instructions|hooks)\b.*",
        files=[[".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"]],
        fix="Put its rules in AGENTS.md, or in .github/instructions/NAME.instructions.md.",
        folder=r"\.github/instructions/.+\.instructions\.md",
        front_matter=("(applyTo|description):", 'applyTo: "**"'),
        imports=AT_PATH,
        imports_not_in=r"GEMINI\.md|.*\.instructions\.md",
    ),
}


def agents_in_use(files: Files) -> list[str]:
    return [agent for agent, reader in READERS.items() if files.matching(f"(?i){reader.own}")]


def reader_for(agent: str, files: Files) -> Reader:
    """As the repository's settings change it. Those that cannot be read change nothing."""
    reader = READERS[agent]
    with suppress(ValueError, TypeError, AttributeError, RecursionError, re.error):
        return _configured(agent, reader, files)
    return reader


def _configured(agent: str, reader: Reader, files: Files) -> Reader:
    match agent:
        case "claude-code":
            globs = _texts(files.json(".claude/settings.json").get("claudeMdExcludes"))
            return reader._replace(excluded=_globbed(files, globs))
        case "codex":
            config = tomllib.loads(files.text(".codex/config.toml"))
            fallbacks = [[name] for name in _texts(config.get("project_doc_fallback_filenames"))]
            limit = int(config.get("project_doc_max_bytes", 0)) or reader.total_limit
            return reader._replace(files=reader.files + fallbacks, total_limit=limit)
        case "gemini":
            context = files.json(".gemini/settings.json", comments=True).get("context", {})
            return reader._replace(files=[_texts(context.get("fileName")) or reader.files[0]])
        case "opencode":
            configs = [files.json(path, comments=True) for path in files.matching(r"opencode\.jsonc?")]
            globs = [glob for config in configs for glob in _texts(config.get("instructions"))]
            return reader._replace(also=_globbed(files, [f"/{glob.removeprefix('./')}" for glob in globs]))
    return reader


def _texts(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _globbed(files: Files, globs: list[str]) -> tuple[str, ...]:
    return tuple(filter(GitIgnoreSpec.from_lines(globs).match_file, files.paths)) if globs else ()
