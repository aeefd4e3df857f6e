"""The last message to a channel that the settings no longer name."""

from datetime import timedelta

from sqlmodel import col, delete, select

from loopd.clock import now
from loopd.config.settings import Settings
from loopd.config.settings import Slack as SlackSettings
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError
from loopd.slack import blocks
from loopd.slack.api import Declined, connect
from loopd.slack.posting import QUIET
from loopd.store.tables import Notice

PATIENCE = timedelta(days=1)
SHOWN = 3500


def deliver(claim: Claim) -> bool:
    """Whether none is left. The old channel may be a mistake that was corrected, so each is given up."""
    with claim.engine.db.read() as session:
        waiting = session.exec(select(Notice).where(Notice.former_slack != "")).all()
    over = [each.id for each in waiting if _post(each) or each.created + PATIENCE < now()]
    if over:
        with claim.transaction() as session:
            session.exec(delete(Notice).where(col(Notice.id).in_(over)))
    return len(over) == len(waiting)


def _post(notice: Notice) -> bool:
    """Whether there is no point in trying again."""
    former = SlackSettings.model_validate_json(notice.former_slack)
    lines: list[blocks.Line] = [[blocks.bold(notice.title)], [blocks.fit(notice.text, SHOWN).strip()]]
    content = blocks.message(notice.title, [blocks.paragraph(lines)])
    try:
        slack = connect(Settings.model_construct(slack=former))
        slack.call("chat_postMessage", channel=former.channel, **content, **QUIET)
    except Declined as error:
        return not (error.wait or error.unsure)
    except LoopdError:
        return False
    return True
