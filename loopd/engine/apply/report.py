"""`apply: report`."""

from loopd.engine.apply import landing
from loopd.engine.open_run import OpenRun
from loopd.engine.state import notices


def land(opened: OpenRun) -> None:
    assert opened.proposal
    if not landing.begin(opened):
        return
    text = opened.proposal.output or opened.proposal.summary
    with opened.finishing() as session:
        landing.record_result(session, opened, "report")
        notices.report(session, opened.config, opened.run, text)
