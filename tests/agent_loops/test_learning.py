"""From rejections to a proved rule: the real CLI, and a model that obeys only what reaches it."""

import re

from loopd.store.tables import Finding
from tests.support import agents
from tests.support.agents import Answer, Say, Shell

RULE = "Prices are whole cents, never floats."
OBJECTION = "Money must be kept in cents."
ITEMS = ["cups", "tea", "trays"]


def model(request):
    text = request.text
    if "Decide whether its work meets the criterion" in text:
        passed = "= 250" in text
        return Answer({"pass": passed, "score": float(passed), "reason": "Fine." if passed else OBJECTION})
    if request.results:
        return Say("Done.")
    if "keep failing at a task" in text:
        return Shell(f"echo '{RULE if OBJECTION in text else 'Try harder.'}' >> AGENTS.md")
    item = re.search(r"Put (\w+) on the list", text)[1]
    return Shell(f"echo '{item} = {250 if RULE in text else 2.5}' > {item}.txt")


def test_rejections_become_a_proved_rule_and_the_next_run_passes_first_time(team, shop, clock, monkeypatch):
    shop.git("config", "core.bare", "true")
    agents.use_agents(monkeypatch)
    worker = {"agent": "codex", "model": "gpt-5", "prompt": "Put {{ finding.key }} on the list."}
    with agents.scripted(model) as served:
        team.settings(upstreams=agents.upstreams(served), classifier="off")
        team.loop(detect=f"printf '%s\\n' {' '.join(ITEMS)}", worker=worker, approval="always")
        team.tick()
        for approval in team.pending():
            assert team.cli("reject", approval.id, "--reason", OBJECTION).returncode == 0
            added = team.cli("eval", "rules", "--add-run", approval.run_id)
            assert added.returncode == 0, added.stderr
        suite = team.root / "evals/rules.yaml"
        suite.write_text(suite.read_text() + "trials: 2\n")

        assert team.cli("new", "learn", "--from", "improve-rules", "--repo", shop.path).returncode == 0
        starter = team.root / "loops/learn.yaml"
        starter.write_text(starter.read_text() + "apply: merge\n")
        run = team.tick("learn")
        assert len(team.rows(Finding, Finding.loop == "learn")) == len(ITEMS)
        shown = team.cli("show", run.id).stdout
        assert "0/12 (0%) with the base's rules, and 12/12 (100%) with these: +100 points" in shown, shown
        assert "A trial's cost goes from $" in shown and "2 fixtures that the worker never saw" in shown
        (asked,) = [each.text for each in served.requests if "keep failing" in each.text and not each.results]
        assert sum(f"Put {item} on the list" in asked for item in ITEMS) == 1

        assert team.decide().state == "applied"
        assert shop.git("show", "main:AGENTS.md") == RULE
        team.loop(detect="echo pots", worker=worker, checks="grep '= 250' pots.txt")
        run = team.tick()
    assert (run.state, run.attempts) == ("applied", 1)
