import os

import pytest

from tests.evals.support import failures
from tests.support.agents import Answer, Shell, in_turn, need_sandbox, scripted, use_agents
from tests.support.needs import AGENTS_BIN, TOOLS, need

IMPORTS = """
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { environment, transcript, transcriptPath } from "@vercel/agent-eval/eval";
"""


@pytest.fixture(autouse=True)
def vitest(monkeypatch):
    need((AGENTS_BIN / "vitest").exists(), "vitest")
    use_agents(monkeypatch)


@pytest.fixture(params=["vitest3", "vitest4"])
def each_vitest(request, vitest, monkeypatch):
    if request.param == "vitest4":
        programs = TOOLS / "vitest4/node_modules/.bin"
        need((programs / "vitest").exists(), "vitest 4")
        monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")


def checker(folder, body, **files):
    folder.fixture({"EVAL.ts": IMPORTS + body, "package.json": '{"type": "module"}', **files})


@pytest.mark.parametrize(
    ("kind", "each_vitest"),
    [("bubblewrap", "vitest3"), ("bubblewrap", "vitest4"), ("docker", "vitest3")],
    indirect=["each_vitest"],
)
def test_each_test_is_a_check_and_the_projects_own_configuration_is_ignored(folder, kind, each_vitest):
    body = """
        import { price } from "./price";
        describe("tea", () => {
          test("costs 4", () => expect(price).toBe(4));
          test("costs 5", () => expect(price).toBe(5));
          test.skip("is free", () => expect(price).toBe(0));
        });
        test("transcript", () => {
          expect(transcript).toContainText(/br.w/g);
          expect(transcript).not.toContainText("coffee");
          expect(readFileSync(transcriptPath(), "utf8")).toBe("brew\\n");
          expect(readFileSync("PROMPT.md", "utf8")).toBe("Do the task.\\n");
        });
    """
    checker(folder, body, **{"postcss.config.js": "throw 1", "vitest.config.ts": "throw 1"})
    folder.suite("echo 'export const price: number = 4' >price.ts; echo brew", sandbox=need_sandbox(kind))
    result = folder.result()
    assert failures(result) == {"tea > costs 5": "expected 4 to be 5 // Object.is equality"}
    assert [check["check"] for check in result["checks"]] == ["tea > costs 4", "tea > costs 5", "transcript"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("import pad from 'not-installed'; test('a', () => pad())", "not-installed"),
        ("", "No test suite found"),
        ("test.skip('a', () => {})", "ran no test"),
        ("test('a', () => expect(transcript).not.toContainText('x'))", "the transcript is empty"),
        ("test('a', () => expect(environment).toSatisfyCriterion('Is tidy'))", "asks for a judge"),
    ],
)
def test_a_checker_that_cannot_judge_is_an_error(folder, each_vitest, body, cause):
    checker(folder, body)
    folder.suite("true")
    result = folder.result()
    assert (result["passed"], result["failed"], result["errors"]) == (0, 0, 1)
    assert cause in result["why"]


@pytest.mark.parametrize(
    ("body", "files", "culprit"),
    [
        ("test('a', () => {", {}, "EVAL.ts"),
        ("const a = 1; const a = 2; test('a', () => {})", {}, "EVAL.ts"),
        ("import './EVAL.lib/a'; test('a', () => {})", {"EVAL.lib/a.ts": "let ("}, "EVAL.lib/a.ts"),
        ("test('a', () => import('./EVAL.more.js'))", {"EVAL.more.js": "let ("}, "EVAL.more.js"),
    ],
)
def test_a_checker_that_cannot_be_compiled_is_an_error(folder, each_vitest, body, files, culprit):
    checker(folder, body, **files)
    folder.suite("true")
    result = folder.result()
    assert (result["passed"], result["failed"], result["errors"]) == (0, 0, 1)
    assert f"{culprit} cannot be compiled" in result["why"]


@pytest.mark.parametrize("tsconfig", ["{ broken", '{"extends": "./absent.json", "include": ["*.ts"]}'])
def test_a_tsconfig_that_does_not_load_is_never_the_workers_failure(folder, each_vitest, tsconfig):
    checker(folder, "test('a', () => {})", **{"tsconfig.json": tsconfig})
    folder.suite("true")
    assert folder.result()["failed"] == 0


@pytest.mark.parametrize("worker", ["true", "echo 'export const (' >price.ts"])
def test_a_module_that_the_worker_left_out_or_broke_is_a_failure(folder, each_vitest, worker):
    checker(folder, "import { price } from './price'; test('a', () => expect(price).toBe(4))")
    folder.suite(worker)
    assert "price" in failures(folder.result())["EVAL.ts"]


def test_results_json_and_the_judge_with_a_real_agent(folder):
    body = """
        test("results", () => {
          const { o11y } = JSON.parse(readFileSync("__agent_eval__/results.json", "utf8"));
          expect(o11y.shellCommands).toEqual([{ command: "touch tea", exitCode: 0, success: true }]);
          expect([o11y.toolCalls.shell, o11y.toolCalls.grep, o11y.totalToolCalls]).toEqual([1, 0, 1]);
        });
        test("met", async () => {
          await expect(environment).toSatisfyCriterion("Serves tea");
          await expect(transcript).not.toSatisfyCriterion("Serves coffee");
        });
        test("short", () => expect(environment).toScoreAtLeast("Serves tea", 0.9));
    """

    def script(request):
        if "Criterion:" not in request.text:
            return in_turn(Shell("touch tea"))(request)
        met = "Serves tea" in request.text
        return in_turn(Answer({"pass": met, "score": 0.7 * met, "reason": "I looked."}))(request)

    checker(folder, body)
    folder.suite({"agent": "claude-code"})
    with scripted(script) as model:
        folder.use(model, need_sandbox("bubblewrap"))
        assert failures(folder.result()) == {"short": "Serves tea: I looked. (score 0.7)"}


def test_another_judge_is_another_checker(folder):
    checker(folder, "test('a', () => expect(environment).toSatisfyCriterion('Is tidy'))")
    verdict = """echo '{"pass": true, "score": 1, "reason": "Yes."}'"""
    folder.suite("true", judge={"run": f"test -f tidy && {verdict} || {verdict}"})
    assert folder.result("baseline", 1)["passed"] == 1
    folder.suite("true", judge={"run": verdict})
    assert "checker has changed" in folder.result("gate")["why"]


def test_packages_are_installed_once_and_stay_out_of_the_diff(folder):
    package = '{"type": "module", "dependencies": {"tea": "file:tea"}}'
    files = {
        "package.json": package,
        "tea/package.json": '{"name": "tea"}',
        "tea/index.js": "module.exports = 4",
    }
    files["EVAL.yaml"] = "clean: {run: 'test -z \"$(git status --porcelain)\"'}"
    checker(folder, "import price from 'tea'; test('a', () => expect(price).toBe(4))", **files)
    folder.suite("true", sandbox=need_sandbox("bubblewrap"))
    assert folder.result()["passed"] == 1
