"""A suite's page, its evaluations and their trials."""

import json
import re

import pytest

from tests.web.support import MARKUP, echo
from tests.web.test_pages import words


@pytest.fixture
def suite(team, site):
    """Two fixtures, of which `polite` has regressed."""

    def answers(text):
        written = {"fixtures": "evals/rules/*", "worker": {"run": f"{echo(text)} | tee answer"}, "trials": 1}
        team.write({"evals/rules.yaml": json.dumps(written)})

    for name, check in {"polite": "matches: please", "present": "lacks: nothing"}.items():
        folder = f"evals/rules/{name}"
        team.write(
            {f"{folder}/PROMPT.md": "Answer.", f"{folder}/EVAL.yaml": f"said: {{file: answer, {check}}}"}
        )
    answers("please")
    baseline = team.json("eval", "rules", "--save-baseline", "--trials", "6")
    answers(MARKUP)
    return baseline["id"], team.json("eval", "rules", "--gate", "--trials", "6")["id"]


def test_a_regression_outlasts_a_partial_run_and_leads_to_its_trial(team, site, suite):
    baseline, gate = suite
    team.cli("eval", "rules", "--fixture", "present")
    page = site.text("/evals/rules")
    assert "polite regressed under default" in words(page)
    assert re.search(r"polite 0% 0 of \d .* said failed \d times: answer .*please", words(page))
    assert "measure, partial" in words(page)
    assert page.count("<title>default:") == 2
    assert "regressed" in words(site.text("/evals"))

    trial = site.text("/" + re.search(r"trials/\w+", page)[0])
    assert "✗ said: failed" in words(trial) and "Diff" in trial and MARKUP not in trial
    compared = words(site.text(f"/evals/rules/{gate}?against={baseline}"))
    assert "\N{MINUS SIGN}100 points against 6 of 6 in the other: more than chance" in compared
    for path in "/trials/none", "/evals/rules/none", f"/evals/other/{gate}", f"/evals/rules/{gate}?against=x":
        assert site.get(path).status == 404


def test_a_runs_page_leads_to_what_its_check_measured(team, site):
    team.write({"evals/rules.yaml": "{fixtures: evals/one, worker: {run: cat AGENTS.md > answer; true}}"})
    team.write(
        {"evals/one/PROMPT.md": "Answer.", "evals/one/EVAL.yaml": "said: {file: answer, matches: please}"}
    )
    team.loop(worker="echo please > AGENTS.md", checks={"eval": "rules"})
    page = site.text(f"/runs/{team.tick().id}")
    assert "eval rules: passed Trials pass 0/6 (0%) with the base" in words(page)
    assert "one 0% 0 of 6" in words(site.text("/" + re.search(r"evals/rules/\w+", page)[0]))
    for path in "/evals", "/evals/rules":
        assert "Nothing is charted" in site.text(path)
