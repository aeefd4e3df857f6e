from loopd.store.tables import Proposal
from tests.agent_loops.support import reviewer, steps
from tests.support.agents import Answer, in_turn
from tests.support.team import HARMLESS


def test_a_pass_with_a_nit_passes_and_a_replay_does_not_pay_for_it_again(team, shop, model):
    said = {
        "verdict": "pass",
        "summary": "Read.",
        "objections": ["A nit."],
        "notes": ["A note."],
        "domains": [],
    }
    model.script = in_turn(Answer(said))
    shop.git("checkout", "-q", "--detach")
    team.loop(worker=HARMLESS, checks=["true"], reviewer=reviewer(), apply="merge", branch="main")
    assert team.tick().attempts == 1
    shop.git("branch", "-f", "main", shop.commit({"other.txt": "new"}))
    assert team.decide().state == "applied"
    assert [role for role, _, _ in steps(team) if role != "classifier"] == [
        "worker",
        "check",
        "reviewer",
        "check",
    ]
    assert team.rows(Proposal)[-1].verdicts[0].notes == ["A nit.", "A note."]
