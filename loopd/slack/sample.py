"""The test approval of `loopd doctor --live`. It is stored nowhere, so it can decide nothing."""

from datetime import timedelta

from loopd.clock import now
from loopd.config.settings import Settings
from loopd.doctor.report import LiveCall
from loopd.engine.queries.briefing import Briefing
from loopd.errors import LoopdError
from loopd.results import CheckResult, FileSummary
from loopd.slack import card
from loopd.slack.api import connect
from loopd.slack.posting import QUIET
from loopd.store.tables import Approval, Proposal, Run

ID = "doctor-test"
ANSWER = "This is a test from loopd doctor, so nothing was decided. Your click reached loopd."

_WHY = (
    "This is only a test, and the change below is made up. Its buttons decide nothing. "
    "While loopd serve is running, a click gets a private answer."
)
_DIFF = """\
diff --git a/example.txt b/example.txt
--- a/example.txt
+++ b/example.txt
@@ -1 +1 @@
-An old line.
+A new line.
"""


def post(settings: Settings) -> LiveCall:
    assert settings.slack
    channel = settings.slack.channel
    name = f"Slack channel {channel}"
    content = card.render(_card(settings))
    try:
        connect(settings).call("chat_postMessage", channel=channel, **content, **QUIET)
    except LoopdError as error:
        return LiveCall("slack", name, False, str(error))
    message = "A test approval was posted. To try its buttons, start loopd serve and click one."
    return LiveCall("slack", name, True, message)


def _card(settings: Settings) -> card.Card:
    run = Run(
        id="",
        loop="TEST from loopd doctor",
        finding_id=0,
        finding="",
        title="nothing to decide",
        repo="",
        loop_hash="",
        policy_hash="",
        attempt_limit=1,
    )
    proposal = Proposal(
        run_id=run.id,
        attempt=1,
        base="",
        commit="0" * 40,
        digest="",
        files=[FileSummary("example.txt", added=1, removed=1, opaque=None)],
        summary="A real approval has the **worker's summary** here.",
        checks=[CheckResult("An example check", passed=True)],
    )
    approval = Approval(
        id=ID,
        run_id=run.id,
        proposal_id=0,
        digest="",
        reason="always",
        why=_WHY,
        expires=now() + timedelta(days=1),
    )
    briefing = Briefing(run, proposal, _DIFF, effect="do nothing", approval=approval)
    return card.Card(settings, approval, briefing, votes=[])
