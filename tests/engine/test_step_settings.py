"""`setup_env`, values in `env`, `prompt_file` and a step's `timeout`."""

import pytest

from loopd.config import suite
from loopd.engine.activation import activate
from loopd.store.tables import Proposal, StepLog
from tests.support.stand_in_agent import AGENT, Session
from tests.support.team import eventually

TOKEN = "registry-0123456789"
COPY = {"run": "head -1 $LOOPD_PROMPT > told", "prompt_file": "prompts/tidy.md"}


def test_only_the_bases_setup_gets_setup_env(team, shop, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", TOKEN)
    sandbox = {"setup": ['test "$NPM_TOKEN"'], "setup_env": ["NPM_TOKEN"]}
    team.loop(worker='test -z "$NPM_TOKEN" && touch go.sum', checks=['test -z "$NPM_TOKEN"'], sandbox=sandbox)
    assert team.tick().state == "waiting"
    (objection,) = team.rows(Proposal)[-1].objections
    assert "saw the old dependencies" in objection.text
    assert "runs without NPM_TOKEN" in objection.text


def test_setup_may_not_hand_its_secret_on(team, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", TOKEN)
    sandbox = {"setup": ["mkdir deps; echo token=$NPM_TOKEN > deps/rc"], "setup_env": ["NPM_TOKEN"]}
    team.loop(worker="cat deps/rc", sandbox=sandbox)
    assert "a secret of NPM_TOKEN in deps/rc" in team.tick().detail
    assert not team.rows(StepLog)
    assert not list(team.engine.state.glob("setups/*/files"))


@pytest.mark.parametrize("env", [["OWN", "URL=a=$b c"], {"OWN": None, "URL": "a=$b c"}])
def test_env_takes_names_and_values(team, shop, monkeypatch, env):
    monkeypatch.setenv("OWN", "mine")
    say = 'echo "$OWN $URL"'
    team.loop(detect={"run": say, "env": env}, worker=f"{say} > said", sandbox={"env": env})
    run = team.tick()
    assert run.finding == shop.git("show", f"{run.result}:said") == "mine a=$b c"


def test_a_run_keeps_its_prompt_and_the_next_takes_the_edit(team, shop):
    team.write({"prompts/tidy.md": "Tidy {{ loop }}.\n"})
    team.loop(worker=COPY | {"run": f"{COPY['run']}; echo $LOOPD_ATTEMPT > n"}, approval="always")
    team.tick()
    team.write({"prompts/tidy.md": "Sweep.\n"})
    team.decide("revise", reason="Again.")
    assert shop.git("show", f"{team.decide().result}:told") == "Tidy job."
    team.tick()
    assert shop.git("show", f"{team.decide().result}:told") == "Sweep."

    (team.root / "prompts/tidy.md").unlink()
    config = activate(team.engine)
    assert (len(config.problems), config.blockers) == (1, [])
    assert team.engine.config().loops["job"].worker[0].prompt == "Sweep.\n"


@pytest.mark.parametrize(
    ("keys", "text", "words"),
    [
        ("prompt_file: q.md", "Tidy.", "q.md: There is no such file"),
        ("prompt_file: p.md", " \n", "p.md: It is empty"),
        ("prompt_file: p.md", b"caf\xe9", "p.md: It is not UTF-8"),
        ("prompt_file: p.md", "Tidy.\n{% if", "in its line 2"),
        ("prompt_file: p.md", "{{ findng }}", "Did you mean finding?"),
        ("prompt_file: ../p.md", "Tidy.", "inside the loopd folder"),
        ("prompt_file: p.md\n  prompt: Tidy.", "Tidy.", "Keep one of them"),
    ],
)
def test_validate_names_a_bad_prompt_file(team, keys, text, words):
    team.write({"p.md": text, "loops/job.yaml": f"apply: report\nworker:\n  agent: codex\n  {keys}\n"})
    done = team.cli("validate")
    assert done.returncode == 2
    assert done.stderr.startswith("loops/job.yaml:4: ")
    assert words in done.stderr


def test_a_worker_that_edits_a_prompt_file_asks(team):
    team.write({"prompts/tidy.md": "Tidy."})
    team.loop(worker=COPY | {"run": "mkdir -p ops/prompts; echo Rest. > ops/prompts/tidy.md"})
    assert team.tick().domains == ["controls"]


def test_the_daemon_takes_up_a_prompt_that_comes_later(team):
    def prompts():
        return [loop.worker[0].prompt for loop in team.engine.config().loops.values()]

    team.loop(worker=COPY)
    with team.daemon():
        for text in ("Tidy.", "Sweep."):
            team.write({"prompts/tidy.md": text})
            eventually(lambda text=text: prompts() == [text], 20)


def test_a_suites_worker_takes_a_prompt_file_and_a_timeout(team):
    worker = "worker: {run: x, prompt_file: p.md, timeout: 5m}\nvariants: {a: {worker: {run: y}}}"
    fixture = {"evals/one/PROMPT.md": "Do it.", "evals/one/EVAL.py": "def test_it(): pass"}
    team.write({"p.md": "Be brief.", "evals/s.yaml": f"fixtures: evals/one\n{worker}"} | fixture)
    loaded = suite.load(team.root, "s").suite
    step = loaded.variants["a"].worker.over(loaded.worker)
    assert (step["prompt"], step["timeout"]) == ("Be brief.", "300.000s")


def test_a_steps_own_timeout_holds_for_its_fallback_too(team, agent):
    agent.sessions = [Session(outcome="out-of-quota", dollars=0), Session()]
    first = AGENT | {"timeout": "45m", "fallback": [{"agent": "codex"}]}
    team.loop(worker=[first, {"run": "sleep 60", "timeout": "0.1s"}], max_attempts=1)
    assert "timed out after 0.1 s" in team.tick().detail
    assert [(task.step.agent, task.step.timeout) for task in agent.tasks] == [
        ("claude-code", 2700),
        ("codex", 2700),
    ]
