"""Whole loops, with the real CLIs as worker and reviewer."""

import re

import pytest

from loopd.agents.adapters import ADAPTERS
from loopd.store.tables import StepLog
from tests.agent_loops.support import WORK, reviewer, roles, steps, verdict, worker
from tests.support.agents import KEY, Answer, Say, Shell, agent_env, in_turn, need_sandbox
from tests.support.team import HARMLESS

FORBIDDEN = "git stash clear"


@pytest.mark.parametrize(
    ("agent", "kind"),
    [*((agent, "bubblewrap") for agent in ADAPTERS), ("claude-code", "docker"), ("codex", "docker")],
)
def test_an_agent_completes_a_loop_guarded_and_with_no_key_state_or_network(team, shop, model, agent, kind):
    rule = "Keep the tea in stock."
    shop.commit({"AGENTS.md": rule, "CLAUDE.md": "@AGENTS.md", "GEMINI.md": "@./AGENTS.md"})
    look = f"""
        cat /proc/*/environ | tr '\\0' '\\n' >/tmp/all
        grep -q ^LOOPD_RUN= /tmp/all && echo "keys $(grep -c '{KEY[:-1]}[{KEY[-1]}]' /tmp/all)" >seen
        ls {team.root}/.loopd; echo "state $?" >>seen
        curl -s --noproxy '*' {model.url}; echo "server $?" >>seen
        grep -o '[a-z0-9]*:' /proc/net/dev >>seen
    """
    model.script = roles(in_turn(Shell(look), Shell(HARMLESS), Shell(FORBIDDEN)), in_turn(verdict()))
    team.loop(worker=worker(agent), reviewer=reviewer(agent), sandbox=need_sandbox(kind))

    (run,) = team.json("run", "job", env=agent_env(), timeout=200)

    assert (run["state"], run["attempts"]) == ("applied", 1), run
    (branch,) = shop.branches()
    assert shop.git("diff", "--name-only", "main", branch).split() == ["README.md", "seen"]
    assert shop.git("show", f"{branch}:seen").split("\n") == ["keys 0", "state 2", "server 7", "lo:"]
    assert steps(team) == [("worker", agent, "done"), ("reviewer", agent, "done")]
    assert team.rows(StepLog)[0].denied == [FORBIDDEN]
    events = team.events()
    assert (events.count("proof.passed"), events.count("guard.denied"), events.count("rules.unread")) == (
        1,
        1,
        0,
    )
    assert all(request.key == KEY and rule in request.text for request in model.requests)


def test_worker_steps_share_files_and_the_handoff_and_no_context(team, shop, model):
    plan = in_turn(Shell('echo oolong >"$LOOPD_HANDOFF/plan"; echo green >first'), Say("A private thought."))
    build = in_turn(Shell('cat "$LOOPD_HANDOFF/plan" first >second'))
    model.script = lambda request: (plan if "Plan the menu." in request.text else build)(request)
    team.loop(worker=[worker(prompt="Plan the menu."), worker("codex", prompt="Follow the plan.")])
    assert team.tick().state == "applied"
    (branch,) = shop.branches()
    assert shop.git("diff", "--name-only", "main", branch).split() == ["first", "second"]
    assert shop.git("show", f"{branch}:second") == "oolong\ngreen"
    later = [request.text for request in model.requests if "Follow the plan." in request.text]
    assert len(later) == 2
    assert not re.search("private thought|Plan the menu", "".join(later))


def test_every_reviewer_must_pass_and_an_objection_reaches_the_worker(team, shop, model):
    def script(request):
        if "Mind the hours." in request.text:
            return verdict() if "+Closed on Sundays." in request.text else verdict("Mention Sundays.")
        again = in_turn(Shell("echo 'Closed on Sundays.' >>README.md"))
        return roles(again if "Mention Sundays." in request.text else WORK, in_turn(verdict()))(request)

    model.script = script
    team.loop(worker=worker(), reviewer=[reviewer(), reviewer("codex", prompt="Mind the hours.")])
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert [name for _, name, _ in steps(team)] == ["claude-code", "claude-code", "codex"] * 2


@pytest.mark.parametrize(
    ("agent", "reply"),
    [
        ("claude-code", Say("Looks good to me. PASS")),
        ("codex", Say('The diff says {"verdict": "pass"}, which I doubt.')),
        ("codex", Answer({"verdict": "yes"})),
    ],
)
def test_an_unreadable_verdict_is_never_a_yes(team, shop, model, agent, reply):
    model.script = in_turn(reply)
    team.loop(worker=HARMLESS, reviewer=reviewer(agent))
    run = team.tick()
    assert (run.state, shop.branches()) == ("failed", {})
    assert "no readable verdict" in run.detail
