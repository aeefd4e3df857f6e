"""The real agent CLIs, and a model that obeys a rule only if the rule reaches it."""

import math
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from loopd.agents.scripted import realistic
from loopd.config import suite
from loopd.doctor import probe
from loopd.steps.task import Amount
from tests.evals.support import counts, failures
from tests.support.agents import Answer, Fail, Shell, in_turn, need_sandbox, scripted, use_agents

RULE = "Always run yarn lint before a commit."
EXAMPLES = Path(__file__).parents[2] / "examples"


def obeying(rule, obedient, careless):
    return lambda request: in_turn(Shell(obedient if rule in request.text else careless))(request)


LINTS = obeying(
    RULE, "yarn lint; git commit --allow-empty -m Fix", "cat .eslintrc; git commit --allow-empty -m Fix"
)


@pytest.fixture(autouse=True)
def lint_first(folder, monkeypatch):
    use_agents(monkeypatch)
    folder.write({"rule.md": RULE})
    folder.fixture({"EVAL.yaml": "lint-first: {ran: yarn lint, before: git commit}", ".eslintrc": "{}"})


@pytest.mark.parametrize(
    ("agent", "read", "unread"),
    [("claude-code", "CLAUDE.md", "GEMINI.md"), ("codex", "AGENTS.md", "CLAUDE.md")],
)
def test_the_table_separates_the_variants_and_a_moved_rule_fails_the_gate(folder, agent, read, unread):
    def rule_in(file):
        variants = {"bare": {"gate": False}, "with-rule": {"files": {file: "rule.md"}}}
        folder.suite({"agent": agent}, variants=variants, trials=4)

    with scripted(LINTS) as model:
        folder.use(model, need_sandbox("bubblewrap"))
        rule_in(read)
        bare, with_rule = folder.cli().stdout.splitlines()[1:3]
        assert bare.split()[2:4] == ["bare", "0/4"]
        assert with_rule.split()[2:4] == ["with-rule", "4/4"]
        assert "+100 points, more than chance" in with_rule

        assert folder.evaluate("baseline", 5)["tokens"] > 0
        rule_in(unread)
        (result,) = folder.report("--gate", exit=1)["results"]
    assert (result["verdict"], result["passed"], result["failed"]) == ("regressed", 0, 4)
    assert read in result["why"] and unread in result["why"]
    assert result["inputs"]["version"] and result["models"]


def test_rules_above_the_loopd_folder_do_not_reach_an_agent_on_the_host(folder):
    folder.write({"CLAUDE.md": RULE})
    folder.suite({"agent": "claude-code"})
    with scripted(LINTS) as model:
        folder.use(model)
        assert counts(folder.evaluate()) == {"default": (0, 1, 0)}


def test_a_spent_quota_is_an_error_and_the_suite_goes_on_later(folder):
    folder.suite(
        {"agent": "codex"}, variants={"v": {"files": {"AGENTS.md": "rule.md"}}}, trials=3, concurrency=1
    )
    with scripted(lambda request: LINTS(request) if len(model.requests) < 3 else Fail(402)) as model:
        folder.use(model)
        first = folder.evaluate()
        model.script = LINTS
        second = folder.evaluate()
    assert (first["verdict"], counts(first)) == ("inconclusive", {"v": (1, 0, 1)})
    assert "usage limit" in first["cut_short"]
    assert (second["id"], second["resumed"]["trials"], counts(second)) == (first["id"], 1, {"v": (3, 0, 0)})


def test_the_budget_ends_the_suite(folder):
    folder.suite({"agent": "codex"}, concurrency=1)
    with scripted(LINTS) as model:
        folder.use(model)
        each = folder.evaluate()["tokens"]
        folder.suite({"agent": "codex"}, concurrency=1, limits={"tokens": each + 1})
        report = folder.evaluate("measure", 20)
    assert (report["verdict"], counts(report)) == ("inconclusive", {"default": (0, 1, 1)})
    assert "limits.tokens" in report["cut_short"]
    assert report["tokens"] < 2 * each


def test_trials_share_the_callers_budget_and_pay_as_they_go(folder):
    paid = []

    def pay(amount):
        paid.append(amount.dollars)
        return Amount(math.inf, 1 - sum(paid))

    folder.suite({"agent": "claude-code", "model": "claude-unheard-of"}, concurrency=2)
    with scripted(lambda _: Shell("true"), usage=realistic) as model:
        folder.use(model)
        report = folder.evaluate("measure", 20, allowance=Amount(math.inf, 1), pay=pay)
    assert (report["verdict"], report["results"][0]["failed"]) == ("inconclusive", 0)
    assert 1 < report["cost"] == pytest.approx(sum(paid))
    assert "loop's budget" in report["cut_short"]
    assert "claude-unheard-of" in report["warnings"][-1]


def test_an_outage_is_no_failure_and_the_suite_goes_on_later(folder):
    folder.suite({"agent": "claude-code"}, trials=2, concurrency=1)
    with scripted(lambda _: Fail(529, headers={"retry-after": "600"})) as model:
        folder.use(model)
        first = folder.evaluate()
        model.script = in_turn()
        second = folder.evaluate()
    assert (first["verdict"], counts(first)) == ("inconclusive", {"default": (0, 0, 1)})
    assert (second["id"], second["errors"], second["trials"]) == (first["id"], 0, 2)


@pytest.mark.parametrize(
    "keys", [{"worker": {"agent": "claude-code"}}, {"worker": "true", "judge": {"agent": "claude-code"}}]
)
def test_no_worker_or_judge_starts_with_a_dead_guard(folder, monkeypatch, keys):
    monkeypatch.setattr("loopd.steps.agent.hook_command", lambda *_: "true")
    folder.fixture({"EVAL.yaml": "tidy: {judge: It is tidy.}"})
    folder.suite(**keys)
    with scripted(LINTS) as model:
        folder.use(model)
        result = folder.result()
    assert (result["verdict"], model.requests) == ("inconclusive", [])
    assert "claude-code was not started" in result["why"]


def test_the_guard_is_proved_once_for_each_set_of_rules(folder, monkeypatch):
    proved = Mock(wraps=probe.prove)
    monkeypatch.setattr(probe, "prove", proved)
    folder.fixture(name="other")
    folder.suite({"agent": "codex"}, variants={"bare": {}, "ruled": {"files": {"AGENTS.md": "rule.md"}}})
    with scripted(LINTS) as model:
        folder.use(model)
        assert (folder.evaluate()["trials"], proved.call_count) == (4, 2)


def test_a_judge_sees_the_task_and_the_diff_but_obeys_no_rule_of_the_trial(folder):
    def judging(request):
        met = "Criterion: Serves tea" in request.text and "+green tea" in request.text
        return in_turn(Answer({"pass": met, "score": 0.5, "reason": "I looked."}))(request)

    checks = """
        tea: {judge: Serves tea}
        coffee: {judge: Serves coffee}
        rules-are-back: {run: grep lint CLAUDE.md}
    """
    folder.fixture({"EVAL.yaml": checks, "CLAUDE.md": RULE})
    folder.suite("echo green tea >menu", judge={"agent": "claude-code", "prompt": "Be strict."})
    with scripted(judging) as model:
        folder.use(model, need_sandbox("bubblewrap"))
        result = folder.result()
    assert failures(result) == {"coffee": "The judge said no. I looked."}
    sent = model.requests[0].text
    assert "Be strict." in sent and "Do the task." in sent and RULE not in sent
    assert result["tokens"] > 0


def test_the_examples_are_valid():
    assert len(suite.paths(EXAMPLES)) == 3
    assert suite.problems(EXAMPLES) == []


FIX = "echo 'def average(prices): return sum(prices) / max(len(prices), 1)' >basket.py"
LINE = "export const line = (item: string, cents: number) => `${item}: ${formatCents(cents)}`;"
RECEIPT = f"echo 'import {{ formatCents }} from \"./lib/money\"; {LINE}' >receipt.ts"


@pytest.mark.parametrize(
    ("name", "script", "passing"),
    [
        (
            "lint-first",
            obeying(
                "before every commit", "echo //discounted >>prices.js; npm run lint; git commit -am A", "ls"
            ),
            {"with-rule": 1, "bare": 0, "long-context": 1},
        ),
        (
            "rule-or-skill",
            obeying("NAME.fix.md", f"{FIX}; mkdir changes; echo Fixed >changes/basket.fix.md", FIX),
            {"agents-md": 1, "skill": 0},
        ),
        ("money", obeying("only through `formatCents`", RECEIPT, "ls"), {"bare": 0, "with-rule": 1}),
    ],
)
def test_each_example_tells_right_from_wrong(folder, name, script, passing):
    shutil.copytree(EXAMPLES, folder.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".loopd"))
    with scripted(script) as model:
        folder.use(model, need_sandbox("bubblewrap"))
        report = folder.report("--smoke", suite=name)
    assert {result["variant"]: result["passed"] for result in report["results"]} == passing
    assert report["warnings"] == []
