"""A message that is about no approval: news, a report, or a run that failed."""

from loopd.config.settings import Settings
from loopd.slack import dismissing, markdown, resume, retry
from loopd.slack.api import Json
from loopd.slack.blocks import bold, dashboard, fit, message, paragraph
from loopd.store.tables import Notice

INLINE = 3500
"""The bytes of a message's text that are shown. A longer one is attached whole."""
INLINE_REPORT = 10_000
"""The same for a report, its formatting included."""


def render(settings: Settings, notice: Notice) -> tuple[Json, bool]:
    """The message, and whether it holds all of the notice's text."""
    link = dashboard(settings, notice.subject)
    if notice.kind == "report":
        quotation = markdown.quote(notice.text, INLINE_REPORT)
        blocks = [paragraph([[bold(notice.title)], link, ["The worker reports:"]]), quotation.block]
        return message(notice.title, blocks), quotation.is_whole
    shown = fit(notice.text, INLINE)
    blocks = [paragraph([[bold(notice.title)], [shown.strip()], link])]
    if notice.kind == "retry":
        blocks.append(retry.button(notice))
    if notice.kind == "resume":
        blocks.append(resume.button(notice))
    if notice.findings:
        blocks.append(dismissing.button(notice))
    return message(notice.title, blocks), shown == notice.text
