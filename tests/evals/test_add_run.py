"""eval SUITE --add-run ID."""

import json

import pytest

from loopd.config import suite

pytestmark = pytest.mark.long

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
JUDGE = """
grep -qs please answer && PASS=true || PASS=false
printf '{"pass": %s, "score": 1, "reason": "So."}' $PASS
"""


@pytest.fixture(autouse=True)
def rules(team):
    written = {"fixtures": "evals/rules", "worker": {"run": "true"}, "judge": {"run": JUDGE}}
    team.write({"evals/rules.yaml": json.dumps(written)})


def stored(team):
    return "".join(path.read_text() for path in (team.root / "evals").rglob("*") if path.is_file())


def test_a_corrected_run_brings_its_solution_and_the_command_that_is_printed_proves_it(team, shop):
    shop.git("config", "core.bare", "true")
    base = shop.git("rev-parse", "main")
    work = "rm -f README.md; [ $LOOPD_ATTEMPT = 1 ] && echo now > answer || echo please > answer"
    team.loop(worker={"run": work, "prompt": "Ask for tea."}, apply="merge")
    team.tick()
    team.decide("revise", reason="Say please.")
    run = team.decide()
    added = team.json("eval", "rules", "--add-run", run.id)
    (fixture,) = suite.load(team.root, "rules").fixtures
    assert (fixture.prompt, fixture.source.commit) == ("Ask for tea.\n", base)
    assert fixture.checks["objection-1"].judge.endswith("Say please.")
    assert fixture.solution.script == "rm -- README.md\n"
    assert "rules: proved" in team.cli(*added["prove"].split()[3:]).stdout
    assert "exists" in team.cli("eval", "rules", "--add-run", run.id).stderr


def test_no_secret_is_stored(team, monkeypatch):
    env = {"SHOP_LOGIN": "Zq8vK2mW9xT4bN7cR1yH5dLp"}
    monkeypatch.setenv("SHOP_LOGIN", env["SHOP_LOGIN"])
    worker = {
        "run": "echo now > answer",
        "prompt": f"Sign in with {TOKEN} or Zq8vK2mW9xT4bN7cR1yH5dLp.",
    }
    team.loop(worker=worker, approval="always", sandbox={"env": ["SHOP_LOGIN"]})
    team.tick()
    run = team.decide("reject", reason=f"Never use {TOKEN}.")
    said = team.cli("eval", "rules", "--add-run", run.id, env=env).stdout
    assert "secret is left out" in said and "EVAL.solution/" in said and "--prove --fixture" in said
    assert "Never use" in stored(team)
    assert TOKEN not in stored(team) and "Zq8vK2mW" not in stored(team)


def test_a_failed_check_becomes_a_check(team):
    team.loop(worker="echo $LOOPD_ATTEMPT > answer", checks=["true", "grep 2 answer", "ls"])
    team.json("eval", "rules", "--add-run", team.tick().id)
    (fixture,) = suite.load(team.root, "rules").fixtures
    assert [each.run for each in fixture.checks.values()] == ["true", "grep 2 answer", None]


def test_a_refusal_leaves_nothing_behind(team):
    team.loop(worker="echo now > answer")
    team.loop("asks", worker="echo then > answer", approval="always")
    accepted = team.tick()
    team.tick("asks")
    rejected = team.decide("reject", reason="Say please.")
    team.write({"evals/unjudged.yaml": "{fixtures: evals/more/*, worker: {run: 'true'}}"})
    before = stored(team)
    for name, run, words in [
        ("rules", accepted.id, "Nothing was said against"),
        ("rules", "nothing", "no run"),
        ("unjudged", rejected.id, "Add judge"),
        ("new", rejected.id, "Write evals/new.yaml first"),
    ]:
        done = team.cli("eval", name, "--add-run", run)
        assert done.returncode == 2 and words in done.stderr
    assert stored(team) == before
