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
        run = opened.run
        landing.record_result(session, opened, "report")
        notices.send(session, opened.config, f"{run.loop}: {run.title}", text, loop=run.loop, run=run.id)
