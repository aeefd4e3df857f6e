import pytest

from loopd.config.folder import load_policy
from loopd.config.policy import Policy
from loopd.errors import ConfigError, LoopdError
from loopd.policy.catalogue.entries import briefing, for_proposals, questions, select
from tests.catalogue.support import exception
from tests.support.repo import write


def load(folder, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    write(folder, {"policies/team.yaml": f"catalogue:\n  rule:\n    message: No.\n{body}"})
    return load_policy(folder)


@pytest.mark.parametrize(
    ("lines", "line", "says"),
    [
        (["tags: [style]"], 2, "exactly one of"),
        (["forbid: a", "ask: Is it?"], 2, "It has forbid and ask"),
        (["forbid: []"], 4, "checks nothing"),
        (["forbid: 'print('"], 4, "backslash"),
        (["forbid: 'a(?!b)'"], 4, "unless"),
        (["forbid: '(a)\\1'"], 4, "back-references"),
        (["forbid: 'a|'"], 4, "matches any text"),
        (['forbid: "\\bprint"'], 4, "single quotes"),
        (["forbid:", "  - a", "  - '[b'"], 6, "Not a valid pattern"),
        (["require: a", "unless: b"], 5, "forbid only"),
        (["forbid: a", "paths: ['*.{js,ts}']"], 5, "each path by itself"),
        (["forbid: a", "paths: ['src\\lib']"], 5, "with / between"),
        (["forbid: a", "paths: ['!']"], 5, "not a path pattern"),
        (["forbid: a", "examples:", "  bad:", "    - a", "    - b"], 8, "'b' passes"),
        (["forbid: a", "examples:", "  good: [a]"], 6, "'a' is caught"),
        (["require: a", "examples: {bad: a}"], 5, "'a' passes"),
        (["run: lint", "examples: {bad: a}"], 5, "cannot be checked"),
        (["ask: Is it kind?", "examples: {bad: a}"], 5, "cannot be checked"),
        (["structure: eval($X)"], 4, "Add a language"),
        (["structure: {language: pyton, pattern: x}"], 4, "Did you mean python?"),
        (["structure: {language: go, kind: nothing}"], 4, "Kind `nothing` is invalid"),
        (["structure: eval($X)", "paths: '*.py'", "examples: {bad: '# eval(x)'}"], 6, "passes"),
    ],
)
def test_a_mistake_is_refused_at_load_with_its_line_and_fix(tmp_path, capfd, lines, line, says):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, *lines)
    [problem] = caught.value.problems
    assert (problem.file, problem.line) == ("policies/team.yaml", line)
    assert says in problem.message
    assert capfd.readouterr().err == ""


def test_a_pattern_in_a_yaml_block_does_not_demand_a_line_feed(tmp_path):
    policy = load(tmp_path, "forbid: |", "  print", "examples: {bad: print(x)}")
    assert policy.catalogue["rule"].forbid == ["print"]


@pytest.mark.parametrize(
    ("paths", "covered"),
    [
        ("[./src]", ["src/a.py"]),
        ("['*.py', '!tests/']", ["src/a.py"]),
        ("['!tests/']", ["src/a.py", "b.md"]),
    ],
)
def test_paths_include_and_then_exclude(tmp_path, paths, covered):
    entry = load(tmp_path, "forbid: a", f"paths: {paths}").catalogue["rule"]
    assert list(filter(entry.covers, ["src/a.py", "tests/a.py", "b.md"])) == covered


def test_a_policy_survives_being_stored(bench):
    bench.rules(a={"structure": "eval($X)", "paths": "*.py", "examples": {"bad": "eval(x)"}})
    assert Policy.model_validate_json(bench.policy.text).catalogue == bench.policy.catalogue


def test_entries_are_chosen_by_tag_or_name(bench):
    bench.rules(own={"forbid": "a", "tags": "style"})
    assert list(select(bench.policy, ["style", "tls-off"])) == ["tls-off", "own"]
    assert select(bench.policy, []) == bench.policy.catalogue
    assert list(for_proposals(bench.policy, [])) == ["own"]
    assert list(for_proposals(bench.policy, ["ci"])) == ["unpinned-action", "own"]
    with pytest.raises(LoopdError, match="Did you mean secrets"):
        select(bench.policy, ["secret"])


def test_a_briefing_holds_each_relevant_message_once(bench):
    bench.rules(py={"forbid": "a", "paths": "*.py"}, go={"ask": "Is it?", "paths": "*.go"})
    entries = for_proposals(bench.policy, ["secrets"])
    _, secrets, own = briefing(entries, ["a.py"]).splitlines()
    assert "Commit no keys" in secrets
    assert own == "- Mind py. (*.py)"
    assert "Mind go." in briefing(entries, [])
    assert briefing(for_proposals(bench.policy, []), ["a.md"]) == ""


def test_the_reviewer_is_asked_only_about_what_the_change_touches(bench):
    asks = {name: {"ask": f"Is {name} safe?", "paths": f"{name}/"} for name in ["db", "ui", "cli"]}
    bench.rules([exception("cli", "cli/")], **asks)
    changes = bench.changes({"db/a.sql": "x", "cli/a.py": "x"})
    assert questions(bench.policy.catalogue, bench.policy, changes) == {"db": "Is db safe?"}
