"""What the doctor says will reach the model is what the real CLIs send."""

import pytest

from loopd.agents.adapters import ADAPTERS, AGENTS
from loopd.agents.scripted import ScriptedModel
from loopd.doctor import probe
from loopd.doctor.examine import examine, read
from loopd.doctor.files import Files
from tests.doctor.support import GOOD, RULES, problems
from tests.support.agents import need_sandbox, use_agents
from tests.support.needs import AGENTS_BIN, need
from tests.support.repo import write

CLAUDE, CODEX, GEMINI, OPENCODE = ALL = tuple(ADAPTERS)
SOUND = "---\nname: NAME\ndescription: Brews NAME.\n---\nBoil the water.\n"


def adding(line):
    return SOUND.replace("\n---", f"\n{line}\n---")


SKILLS = {
    # The name: its path, its text, and the agents that do not get it as it is written.
    "sound": ("NAME/SKILL.md", SOUND, ()),
    "crlf": ("NAME/SKILL.md", SOUND.replace("\n", "\r\n"), ()),
    "colons": ("NAME/SKILL.md", SOUND.replace("NAME.", "NAME. Use when: cold"), ()),
    "lower": ("NAME/skill.md", SOUND, ALL),
    "flat": ("NAME.md", SOUND, ALL),
    "deep": ("drinks/NAME/SKILL.md", SOUND, (CLAUDE, GEMINI)),
    "bare": ("NAME/SKILL.md", "Brews NAME.\n", (CODEX, GEMINI, OPENCODE)),
    "nameless": ("NAME/SKILL.md", SOUND.replace("name: NAME\n", ""), (GEMINI, OPENCODE)),
    "late": ("NAME/SKILL.md", "\n" + SOUND, ALL),
    "bom": ("NAME/SKILL.md", "\ufeff" + SOUND, (CODEX,)),
    "hint": ("NAME/SKILL.md", adding("argument-hint: [a] [b]"), (OPENCODE,)),
    "unclosed": ("NAME/SKILL.md", adding('model: "a'), (CLAUDE, CODEX, OPENCODE)),
    "long": ("NAME/SKILL.md", SOUND.replace("name: NAME", "name: NAME" + "g" * 64), (CODEX,)),
}
IMPORTS = {
    # The name: how it is written, and the agents that cannot parse that.
    "plain": ("@PATH", ()),
    "inline": ("- See @./PATH first", ()),
    "stop": ("See @./PATH.", (GEMINI,)),
    "bold": ("**@PATH**", (GEMINI,)),
    "anchor": ("@PATH#top", (GEMINI,)),
    "link": ("[@PATH](PATH)", (GEMINI,)),
    "brackets": ("(@PATH)", ALL),
    "colon": ("Rules:@PATH", ALL),
    "quoted": ('@"PATH"', ALL),
    "word": ("@import PATH", ALL),
    "gap": ("@ PATH", ALL),
    "label": ("@[rules](PATH)", ALL),
    "rooted": ("@/PATH", ALL),
    "two words": ("@PATH", ALL),
}
DEEPEST = {CLAUDE: 4, GEMINI: 5}


def write_skills(root, agent):
    """Gives the name of each by its path."""
    names = {}
    for name, (place, text, _) in SKILLS.items():
        path = f"{AGENTS[agent].skills.folders[0]}/{place.replace('NAME', name)}"
        write(root, {path: text.replace("NAME", name).encode()})
        names[path] = name
    return names


def write_imports(root, agent):
    lines = ["@./1.md"]
    for name, (written, _) in IMPORTS.items():
        write(root, {f"docs/{name}.md": f"The rule {name}.\n"})
        lines.append(written.replace("PATH", f"docs/{name}.md"))
    for depth in range(1, 7):
        write(root, {f"{depth}.md": f"The rule {depth}.\n\n@./{depth + 1}.md\n"})
    write(root, {AGENTS[agent].rules.main: "\n\n".join(lines)})


def dead_skills(agent):
    return {name for name, (_, _, dead_in) in SKILLS.items() if agent in dead_in}


def dead_imports(agent):
    return {name for name, (_, dead_in) in IMPORTS.items() if agent in dead_in}


@pytest.mark.parametrize("agent", ALL)
def test_a_skill_is_a_problem_just_where_it_is_dead(tmp_path, agent):
    names = write_skills(tmp_path, agent)
    found = problems(tmp_path, {}, agent)
    assert sorted(names[each.file] for each in found) == sorted(dead_skills(agent))


@pytest.mark.parametrize("agent", DEEPEST)
def test_an_import_is_a_problem_just_where_it_is_dead(tmp_path, agent):
    write_imports(tmp_path, agent)
    targets = [f"docs/{name}.md" for name in dead_imports(agent)] + [f"{DEEPEST[agent] + 1}.md"]
    kinds = [each.kind for each in problems(tmp_path, {}, agent)]
    assert sorted(kinds) == sorted(f"import {target}" for target in targets)


@pytest.fixture
def requests(monkeypatch):
    """Those of each proof, by the real CLIs."""
    need_sandbox("bubblewrap")
    need(AGENTS_BIN.exists(), "An agent CLI")
    use_agents(monkeypatch)
    requests = []

    class Model(ScriptedModel):
        def __init__(self, script):
            super().__init__(script)
            self.requests = requests

    monkeypatch.setattr(probe, "ScriptedModel", Model)
    return requests


@pytest.mark.slow
@pytest.mark.parametrize("agent", ALL)
def test_the_real_cli_sends_the_rest_and_the_proof_sees_it(tmp_path, agent, requests, monkeypatch):
    names = write_skills(tmp_path, agent)
    if agent in DEEPEST:
        write_imports(tmp_path, agent)
    # The copy must also hold the files that the doctor does not expect to arrive.
    monkeypatch.setattr("loopd.doctor.examine._settings", lambda files: files.paths)
    report = examine(tmp_path, [agent])
    sent = requests[0].text
    (proof,) = report.proved
    sound = SKILLS.keys() - dead_skills(agent)
    assert [each for each in report.problems if each.kind.startswith("proof")] == []
    assert {names[path] for path in proof.skills} == sound
    # Codex sends a path in place of a description.
    assert {
        name for path, name in names.items() if f"Brews {name}." in sent or f"/{name}/SKILL.md)" in sent
    } == sound
    if agent in DEEPEST:
        arrived = {name for name in [*IMPORTS, *"123456"] if f"The rule {name}." in sent}
        assert arrived == (IMPORTS.keys() - dead_imports(agent)) | set("123456"[: DEEPEST[agent]])
        assert len(proof.rules) >= len(arrived)


@pytest.mark.slow
def test_a_skill_or_import_that_should_arrive_and_does_not_is_a_problem(tmp_path, requests):
    files = {
        "CLAUDE.md": "Our rules:\n\n    @style.md\n",
        "style.md": RULES,
        ".claude/settings.json": '{"skillOverrides": {"off": "off"}}',
        ".claude/skills/off/SKILL.md": SOUND,
        ".claude/skills/by-hand/SKILL.md": adding("disable-model-invocation: true"),
        ".claude/skills/later/SKILL.md": adding("paths: [api/**]"),
        "shared/tea/SKILL.md": SOUND,
    }
    write(tmp_path, files)
    (tmp_path / ".claude/skills/tea").symlink_to("../../shared/tea")
    report = examine(tmp_path, [])
    assert [(each.kind, each.file) for each in report.problems] == [
        ("proof of rules", "style.md"),
        ("proof of skills", ".claude/skills/off/SKILL.md"),
    ]
    assert report.proved[0].skills == (".claude/skills/tea/SKILL.md",)


def test_a_skills_own_files_and_notes_beside_it_are_no_problem(tmp_path):
    names = ["tea/SKILL.md", "tea/notes.md", "tea/examples/a/SKILL.md", "README.md", "named.md"]
    files = {f".claude/skills/{name}": SOUND for name in names}
    assert problems(tmp_path, files | {"CLAUDE.md": "Read .claude/skills/named.md."}) == []


def test_two_skills_of_one_name_hide_each_other(tmp_path):
    files = {".gemini/skills/a/SKILL.md": SOUND, ".gemini/skills/b/SKILL.md": SOUND + "Stir."}
    (problem,) = problems(tmp_path, files)
    assert "has the name of .gemini/skills/a/SKILL.md" in problem.message


def test_a_skill_that_is_a_broken_link_is_a_problem(tmp_path):
    write(tmp_path, {".claude/skills/README.md": ""})
    (tmp_path / ".claude/skills/tea").symlink_to("../../gone")
    (problem,) = problems(tmp_path, {})
    assert (problem.file, "link" in problem.message) == (".claude/skills/tea", True)


def test_skills_at_the_top_are_advice_unless_no_agent_could_load_them(tmp_path):
    files = GOOD | {"skills/a/SKILL.md": SOUND, "skills/b/SKILL.md": SOUND, "skills/x/skill.md": SOUND}
    (problem,) = problems(tmp_path, files, CLAUDE)
    assert "Move it to .claude/skills/x/SKILL.md" in problem.message
    assert [each.file for each in read(Files(tmp_path), ALL).advice] == ["skills"]
