"""Rule files, with no CLI."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.agents import adapters
from loopd.doctor.examine import examine, read
from loopd.doctor.files import Files
from tests.doctor.support import GOOD, OTHER, RULES, problems
from tests.support.repo import write

ALWAYS = "---\ntrigger: always_on\n---\n"
WIDE = "Keep the tea in stock. " * 40 + "\n"
AGENTS = {"AGENTS.md": RULES}
EVERY_AGENT = GOOD | {
    "CLAUDE.md": "@AGENTS.md\n\nAsk @aiko about @types/node, and see `@docs/none.md`.\n<!-- @gone.md -->\n",
    ".claude/rules/api/style.md": "---\npaths: [api/**]\n---\nUse nouns.\n",
    ".agents/rules/style.md": ALWAYS + OTHER,
    ".agents/rules/README.md": "What this folder is for.\n",
    ".cursor/rules/style.mdc": "---\nglobs: *.ts\n---\n" + OTHER,
    ".github/copilot-instructions.md": OTHER,
    ".github/instructions/py.instructions.md": '---\napplyTo: "**/*.py"\n---\n' + OTHER,
    "docs/agents.md": "A page about agents.\n",
    ".gitignore": "build/\n",
    "build/AGENTS.md": OTHER,
    "node_modules/tea/AGENTS.md": OTHER,
    "vendor/tea/.git": "gitdir: elsewhere\n",
    "vendor/tea/AGENTS.md": OTHER,
}


@pytest.mark.parametrize(
    ("agent", "files", "file", "says"),
    [
        ("claude-code", AGENTS | {"CLAUDE.md": OTHER}, "AGENTS.md", "Add the line @AGENTS.md to CLAUDE.md"),
        ("claude-code", AGENTS | {"CLAUDE.local.md": OTHER}, "AGENTS.md", "CLAUDE.local.md hides it"),
        ("claude-code", AGENTS | {"CLAUDE.md": "Read `@AGENTS.md`."}, "AGENTS.md", "CLAUDE.md hides it"),
        ("claude-code", {"claude.md": RULES}, "claude.md", "Rename it to CLAUDE.md"),
        ("claude-code", {"CLAUDE.md.txt": RULES}, "CLAUDE.md.txt", "Rename it to CLAUDE.md"),
        ("claude-code", {"CLAUDE.md": "See @docs/gone.md."}, "CLAUDE.md", "imports docs/gone.md"),
        ("claude-code", {"CLAUDE.md": "@a/b.md", "a/b.md": "@a/b.md"}, "a/b.md", "imports a/a/b.md"),
        ("claude-code", {"CLAUDE.md": "@../shared.md"}, "CLAUDE.md", "not in the repository"),
        ("claude-code", GOOD | {".agents/rules.md": OTHER}, ".agents/rules.md", "@.agents/rules.md"),
        ("claude-code", GOOD | {"api/AGENTS.md": OTHER}, "api/AGENTS.md", "in the same folder"),
        ("claude-code", {"CLAUDE.md": RULES.encode("utf-16")}, "CLAUDE.md", "Save it as UTF-8"),
        (
            "claude-code",
            {"CLAUDE.md": RULES, ".claude/settings.json": {"claudeMdExcludes": ["**/CLAUDE.md"]}},
            "CLAUDE.md",
            "claudeMdExcludes",
        ),
        ("codex", {"CLAUDE.md": RULES}, "CLAUDE.md", "Put its rules in AGENTS.md"),
        ("codex", AGENTS | {"AGENTS.override.md": OTHER}, "AGENTS.md", "AGENTS.override.md hides it"),
        ("codex", {"CLAUDE.md": "@style.md", "style.md": RULES}, "CLAUDE.md", "Put its rules in AGENTS.md"),
        ("codex", {"AGENT.md": RULES}, "AGENT.md", "Rename it to AGENTS.md"),
        ("codex", {"AGENTS.md": "@style.md\n", "style.md": OTHER}, "AGENTS.md", "does not expand @"),
        ("codex", {"AGENTS.md": "t" * 32_769}, "AGENTS.md", "cut short at 32,768"),
        ("gemini", AGENTS | {"CLAUDE.md": "@AGENTS.md"}, "AGENTS.md", "@./AGENTS.md to GEMINI.md"),
        ("gemini", {".gemini/GEMINI.md": RULES}, ".gemini/GEMINI.md", "does not look for it"),
        ("opencode", AGENTS | {"CLAUDE.md": OTHER}, "CLAUDE.md", "AGENTS.md hides it"),
        ("antigravity", {".agents/rules.md": RULES}, ".agents/rules.md", ".agents/rules/NAME.md"),
        ("antigravity", {".agents/rules/a.md": RULES}, ".agents/rules/a.md", "trigger: always_on"),
        (
            "antigravity",
            {".agents/rules/a.md": "---\ntrigger: always\n---\nx"},
            ".agents/rules/a.md",
            "front",
        ),
        ("antigravity", {".agents/rules/a/b.md": ALWAYS + RULES}, ".agents/rules/a/b.md", "does not look"),
        ("antigravity", {"AGENTS.md": WIDE * 27}, "AGENTS.md", "cut short at 24,000"),
        ("antigravity", {"AGENTS.md": "@[style](gone.md)"}, "AGENTS.md", "imports gone.md"),
        (
            "antigravity",
            {f".agents/rules/{name}.md": ALWAYS + WIDE * 25 for name in "abcd"},
            ".agents/rules/a.md",
            "cut short at 80,000",
        ),
        ("cursor", AGENTS | {".cursor/rules/a.md": OTHER}, ".cursor/rules/a.md", "NAME.mdc"),
        ("cursor", {".cursor/rules/a.mdc": RULES}, ".cursor/rules/a.mdc", "alwaysApply: true"),
        (
            "copilot",
            {".github/instructions/a.md": RULES},
            ".github/instructions/a.md",
            "NAME.instructions.md",
        ),
        ("copilot", {"copilot-instructions.md": RULES}, "copilot-instructions.md", "does not look"),
        ("copilot", {"GEMINI.md": "@./style.md\n", "style.md": OTHER}, "GEMINI.md", "does not expand @"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_rule_file_is_named_with_its_fix(tmp_path, agent, files, file, says):
    (problem,) = problems(tmp_path, files, agent)
    assert (problem.agent, problem.file) == (agent, file)
    assert says in problem.message


@pytest.mark.parametrize(
    "files",
    [
        {},
        GOOD,
        EVERY_AGENT,
        dict.fromkeys(GOOD, RULES),
        {name: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for name, text in EVERY_AGENT.items()},
        GOOD | {"AGENTS.md": "Also read api/AGENTS.md.\n"} | {f"api/{name}": GOOD[name] for name in GOOD},
    ],
)
def test_a_correct_layout_has_no_problem_for_any_agent(tmp_path, files):
    assert problems(tmp_path, files, *adapters.AGENTS) == []


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("codex", {"AGENTS.md": "t" * 32_768}),
        ("codex", {"AGENTS.md": WIDE * 40, ".codex/config.toml": "project_doc_max_bytes = 65536"}),
        (
            "codex",
            {"CLAUDE.md": RULES, ".codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'},
        ),
        ("gemini", AGENTS | {".gemini/settings.json": '// Ours\n{"context": {"fileName": "AGENTS.md"}}'}),
        (
            "opencode",
            {".agents/rules/a.md": RULES, "opencode.json": {"instructions": [".agents/rules/*.md"]}},
        ),
    ],
)
def test_an_agents_own_settings_are_heeded(tmp_path, agent, files):
    assert problems(tmp_path, files, agent) == []


@pytest.mark.parametrize(
    ("files", "agents"),
    [
        ({"README.md": RULES, ".github/workflows/ci.yml": ""}, []),
        ({"CLAUDE.md": RULES}, ["claude-code"]),
        (AGENTS, ["codex"]),
        ({".agents/rules.md": RULES, ".cursorrules": RULES}, ["antigravity", "cursor"]),
        (AGENTS | {".cursorrules": OTHER, ".claude/settings.local.json": "{}"}, ["codex"]),
        (AGENTS | {".gemini/config.yaml": "", ".gemini/styleguide.md": OTHER}, ["codex"]),
        (AGENTS | {".cursorrules": OTHER, ".cursor/mcp.json": "{}"}, ["codex", "cursor"]),
        (AGENTS | {".gemini/settings.json": '{"hooks": {}}'}, ["codex", "gemini"]),
        (
            {"CLAUDE.md": "@.agents/rules/a.md @.agents/rules/b.md"}
            | {".agents/rules/a.md": RULES, ".agents/rules/b.md": OTHER},
            ["claude-code"],
        ),
    ],
)
def test_only_the_agents_in_use_are_examined(tmp_path, files, agents):
    write(tmp_path, files)
    assert list(read(Files(tmp_path), []).examined) == agents


STEPS = "".join(f"Take step {number}.\n" for number in range(9))


@pytest.mark.parametrize(
    ("agents", "files", "file", "says"),
    [
        (["claude-code"], GOOD | {"AGENTS.md": WIDE * 50}, "AGENTS.md", "is long"),
        (["codex"], AGENTS | {"api/AGENTS.md": OTHER}, "api/AGENTS.md", "starts in its folder"),
        ([], AGENTS | {"CLAUDE.md": "Read AGENTS.md first."}, "AGENTS.md", "only name this file"),
        ([], {"AGENTS.md": STEPS + OTHER, "CLAUDE.md": STEPS}, "AGENTS.md", "nearly a copy"),
        ([], AGENTS | {".cursorrules": OTHER}, ".cursorrules", "--agent cursor"),
    ],
)
def test_what_is_not_dead_is_advice(tmp_path, agents, files, file, says):
    write(tmp_path, files)
    report = read(Files(tmp_path), agents)
    (advice,) = report.advice
    assert (report.problems, advice.file) == ([], file)
    assert says in advice.message


def test_links_inside_the_repository_are_as_good_as_files(tmp_path):
    write(tmp_path, AGENTS | {".agents/rules/a.md": ALWAYS + OTHER, ".claude/settings.json": "{}"})
    for name in ("CLAUDE.md", "GEMINI.md"):
        (tmp_path / name).symlink_to("AGENTS.md")
    (tmp_path / ".claude/rules").symlink_to("../.agents/rules")
    report = read(Files(tmp_path), list(adapters.AGENTS))
    assert report.problems == []
    assert ".claude/rules/a.md" in report.examined["claude-code"]


def test_nothing_outside_the_repository_is_read(tmp_path):
    repo = tmp_path / "repo"
    write(tmp_path, {"out/rules/a.md": "@secret-name.md", "repo/GEMINI.md": "@./out/rules/a.md\n@./pipe.md"})
    links = {"CLAUDE.md": "../out/rules/a.md", ".claude": "../out", "out": "../out", "AGENTS.md": "AGENTS.md"}
    for name, target in links.items():
        (repo / name).symlink_to(target)
    os.mkfifo(repo / "pipe.md")
    found = problems(repo, {}, "claude-code", "gemini")
    assert {each.file for each in found} == {"CLAUDE.md", "AGENTS.md", "GEMINI.md"}
    assert "secret-name" not in str(found)


def test_a_huge_file_is_measured_and_not_read(tmp_path):
    write(tmp_path, {"AGENTS.md": "t" * (1 << 20)})
    os.truncate(tmp_path / "AGENTS.md", 1 << 40)
    (problem,) = problems(tmp_path, {}, "codex")
    assert "cut short" in problem.message


def test_a_claude_file_above_the_repository_hides_its_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    write(tmp_path, {"CLAUDE.md": OTHER, "repo/AGENTS.md": RULES})
    (problem,) = examine(tmp_path / "repo", ["claude-code"]).problems
    assert f"{tmp_path}/CLAUDE.md hides it" in problem.message


PIECES = [
    "@",
    "@[a](",
    ")",
    "AGENTS.md",
    "./",
    "../",
    "~/",
    "---",
    "`",
    "<!--",
    "\n",
    " ",
    "\0",
    "[",
    "!",
    "\\",
]


@given(text=st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_upsets_it(tmp_path, text):
    names = [*GOOD, ".agents/rules/a.md", ".gitignore", ".codex/config.toml", "opencode.json"]
    names.append(".agents/skills/a/SKILL.md")
    found = problems(tmp_path, dict.fromkeys(names, text), *adapters.AGENTS)
    assert {each.file for each in found} <= set(names)
