"""From a loop file to a branch: the daemon, the real Claude Code, Slack's stand-in and a kill -9."""

from loopd.store.tables import AuditEntry, Proposal
from tests.support.agents import Answer, Shell, agent_env, in_turn, scripted, upstreams
from tests.support.slack import AIKO, DAN, OUTSIDER, FakeSlack
from tests.support.team import PAYMENTS, eventually

OBJECTION = "A refund must never be negative."
CORRECTION = "echo 'def refund(order): return max(order.total, 0)' > payments/refund.py"


def model_script(request):
    if "Mind the money." not in request.text:
        return in_turn(Shell(CORRECTION if OBJECTION in request.text else PAYMENTS))(request)
    sound = "max(order.total, 0)" in request.text
    verdict = {"verdict": "pass" if sound else "object", "objections": [] if sound else [OBJECTION]}
    return in_turn(Answer(verdict | {"summary": "I read the refund.", "notes": [], "domains": []}))(request)


def test_a_dropped_loop_file_ends_as_exactly_the_commit_that_a_person_approved(team, shop):
    with FakeSlack() as slack, scripted(model_script) as model:
        team.settings(**slack.settings(), upstreams=upstreams(model))
        env = slack.env | agent_env()

        with team.daemon(env) as daemon:
            team.loop(
                "refunds",
                schedule="every 2s",
                detect="echo refunds",
                worker={"agent": "claude-code", "prompt": "Add refunds."},
                reviewer={"agent": "claude-code", "prompt": "Mind the money."},
            )
            message = slack.card()
            daemon.kill()
            daemon.wait()
        slack.drop()

        first, second = team.rows(Proposal)
        assert [each.text for each in first.objections] == [OBJECTION]
        for words in ("It touches payments", "payments/refund.py", "I read the refund.", second.commit[:10]):
            assert words in message.shown

        with team.daemon(env):
            assert "Only full members" in slack.click(OUTSIDER, message, "approve")
            assert "is not an approver" in slack.click(DAN, message, "approve")
            assert not shop.branches()
            assert slack.click(AIKO, message, "approve") == "Approved."
            eventually(lambda: "Run applied" in message.shown)

    (run,) = team.runs()
    assert (run.state, run.attempts, run.domains) == ("applied", 2, ["payments"])
    assert shop.branches() == {f"loopd/refunds/{run.id}": second.commit}
    assert "max(order.total, 0)" in shop.git("show", f"{second.commit}:payments/refund.py")
    assert slack.posted() == [message]
    assert not message.buttons
    votes = team.rows(AuditEntry, AuditEntry.event.startswith("vote."))
    assert [(each.actor, each.event) for each in votes] == [
        (OUTSIDER, "vote.refused"),
        (DAN, "vote.refused"),
        ("aiko", "vote.cast"),
    ]
