"""Delivering notices. Each is deleted once Slack has all of it. The job's lease admits one deliverer."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.dispatch import carry_on
from loopd.engine.handlers import Handler
from loopd.engine.state import jobs, notices
from loopd.engine.state.jobs import Claim, Wait
from loopd.errors import Unavailable
from loopd.slack import blocks, card, former, news, routing, trouble
from loopd.slack.api import Declined, Json, Outage, connect
from loopd.slack.posting import GONE, Poster, stops_every_file
from loopd.store.slack_tables import SlackMessage
from loopd.store.tables import Approval, Job, Notice, Run

RETRY = 20
"""Seconds between tries at what Slack has declined."""
PACING = 2
"""A rate limit of up to this many seconds is Slack's ordinary pace, and no trouble."""

_PLAIN = ("message", "retry", "resume", "report", "digest")
"""The kinds of notice that are about no approval."""
_ABOUT_CONTENT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}


@dataclass
class Delivery:
    """Notices that are sent as one: a message, or all that are of one kind about one approval."""

    kind: str
    subject: str
    mark: str
    """Names the one message or reminder that it posts."""
    channels: list[str]
    ids: list[int] = field(default_factory=list)


def deliver(claim: Claim) -> None:
    engine, config = claim.engine, claim.engine.config()
    former_is_told = former.deliver(claim)
    try:
        failed = Round(Poster(claim, connect(config.settings)), config).go() if config.settings.slack else {}
    except Unavailable as error:
        trouble.note(engine, trouble.OUTBOX, str(error))
        raise
    causes = [f"{part}: {error}" for part, error in failed.items() if not 0 < error.wait <= PACING]
    trouble.note(engine, trouble.OUTBOX, " ".join(blocks.some(causes, 5, 300)))
    if failed or not former_is_told:
        wait = min((error.wait or RETRY for error in failed.values()), default=RETRY)
        raise Wait("trouble", "Some notices are not yet delivered.", now() + timedelta(seconds=wait))
    with claim.commit():
        pass


def wake(engine: Engine) -> None:
    """Deliver at once what waits, and any approval that was asked for before Slack was set up."""
    with engine.db.write() as session:
        untold = [col(Approval.id).not_in(select(each.subject)) for each in (SlackMessage, Notice)]
        for approval in session.exec(select(Approval).where(Approval.state == "pending", *untold)).all():
            notices.about(session, engine.config(session), approval)
        jobs.enqueue(session, "outbox", "slack")


def flush(engine: Engine) -> None:
    """Deliver from a command, with no daemon up. It keeps to Slack's pace, but waits out no trouble."""
    wake(engine)
    scope = col(Job.kind) == "outbox"
    while True:
        carry_on(engine, scope, {"outbox": Handler(deliver, "clerk")})
        with engine.db.read() as session:
            due = session.exec(select(Job.not_before).where(scope, Job.failures == 0)).first()
        if due is None or (wait := (due - now()).total_seconds()) > PACING:
            return
        time.sleep(max(wait, 0))


class Round:
    """One pass over the outbox. What Slack declines is not tried again in it, and holds up nothing else."""

    def __init__(self, poster: Poster, config: Config) -> None:
        self.poster = poster
        self.config = config
        self.db = poster.claim.engine.db
        self.closed_to_files: set[str] = set()
        self.has_upload_timed_out = False
        self.failed: dict[str, Declined | Outage] = {}
        self.sent: dict[str, dict[str, SlackMessage]] = defaultdict(dict)
        with self.db.read() as session:
            self.deliveries = _deliveries(session, config)
            subject = col(SlackMessage.subject)
            of_approvals, of_notices = subject.in_(select(Notice.subject)), subject.contains("@")
            for each in session.exec(select(SlackMessage).where(of_approvals | of_notices)):
                self.sent[each.subject][each.channel] = each

    def go(self) -> dict[str, Declined | Outage]:
        # Buttons that should be gone come first, then people who are waited for, and then the news.
        self.deliveries.sort(key=lambda each: (each.subject not in self.sent, each.kind != "approval"))
        for delivery in self.deliveries:
            self.poster.claim.check()
            send = self._message if delivery.kind in _PLAIN else self._approval
            if send(delivery):
                with self.poster.claim.transaction() as session:
                    session.exec(delete(Notice).where(col(Notice.id).in_(delivery.ids)))
                    session.exec(delete(SlackMessage).where(col(SlackMessage.subject) == delivery.mark))
        return self.failed

    def _message(self, delivery: Delivery) -> bool:
        sent = next(iter(self.sent[delivery.mark].values()), None)
        if not (sent and sent.ts):
            if _posting(delivery.channels[0]) in self.failed:
                return False
            sent = self._row(delivery.mark, delivery.channels[0])
        with self.db.read() as session:
            notice = session.get_one(Notice, delivery.ids[0])
        content, is_whole = news.render(self.config.settings, notice)
        if not self._post(sent, content):
            return False
        return is_whole or self._attach(sent, lambda: {"message.txt": notice.text})

    def _approval(self, delivery: Delivery) -> bool:
        posted = {channel: each for channel, each in self.sent[delivery.subject].items() if each.ts}
        if not posted and all(_posting(channel) in self.failed for channel in delivery.channels):
            return False
        with self.db.read() as session:
            shown = card.read(session, self.config, delivery.subject)
        content, reminds = card.render(shown), delivery.kind == "reminder" and shown.pending
        done = []
        for sent in posted.values():
            if reminds:
                sent.shown = ""  # Only an edit tells whether someone has deleted it.
            done.append(self._edit(sent, content))
        for channel in delivery.channels:
            sent = self._row(delivery.subject, channel)
            was_there = bool(sent.ts)
            # A message that history turns up may be out of date.
            there = was_there or (self._post(sent, content) and self._edit(sent, content) and bool(sent.ts))
            done.append(there and (not shown.pending or self._attach(sent, lambda: self._files(shown))))
            if reminds and was_there:
                done.append(self._post(self._row(delivery.mark, channel), card.reminder(shown), sent.ts))
        return all(done)

    def _edit(self, sent: SlackMessage, content: Json) -> bool:
        def edit() -> None:
            try:
                self.poster.edit(sent, content)
            except Declined as error:
                # A channel that has gone is given up once nothing names it.
                if error.code not in GONE or routing.is_named(self.config, sent.channel):
                    raise

        return self._try(f"Editing in {sent.channel}", sent, edit)

    def _files(self, shown: card.Card) -> dict[str, str]:
        key = shown.approval.id
        return {
            f"{key}.diff": shown.briefing.diff,
            f"{key}-output.txt": shown.proposal.output,
            f"{key}-objections.txt": "\n\n".join(each.text for each in shown.briefing.to_overrule),
        }

    def _row(self, subject: str, channel: str) -> SlackMessage:
        return self.sent[subject].setdefault(channel, SlackMessage(subject=subject, channel=channel))

    def _post(self, sent: SlackMessage, content: Json, thread: str | None = None) -> bool:
        part = _posting(sent.channel)
        return bool(sent.ts) or self._try(part, sent, lambda: self.poster.post(sent, content, thread))

    def _attach(self, sent: SlackMessage, files: Callable[[], dict[str, str]]) -> bool:
        if sent.attached:
            return True
        # Each try at a silent host takes long, so only files that have had none still get one.
        if sent.channel in self.closed_to_files or (self.has_upload_timed_out and sent.started):
            return False
        part = f"Uploading to {sent.channel}"
        try:
            self.poster.attach(sent, files())
        except Declined as error:
            self.failed[part] = error
            if stops_every_file(error):
                self.closed_to_files.add(sent.channel)
        except Outage as error:
            # Files go to a host of their own, which a firewall may block while messages get through.
            self.failed[part] = error
            self.has_upload_timed_out |= error.timed_out
        return sent.attached

    def _try(self, part: str, sent: SlackMessage, action: Callable[[], None]) -> bool:
        if part in self.failed:
            return False
        try:
            action()
        except Declined as error:
            self.failed[f"Message {sent.subject}" if error.code in _ABOUT_CONTENT else part] = error
            return False
        return True


def _posting(channel: str) -> str:
    return f"Posting to {channel}"


def _deliveries(session: Session, config: Config) -> list[Delivery]:
    deliveries: dict[tuple[str, str], Delivery] = {}
    heads = select(Notice.id, Notice.kind, Notice.subject, Notice.loop, Notice.created)  # type: ignore[call-overload]
    waiting = session.exec(heads.where(Notice.former_slack == "").order_by(col(Notice.id))).all()
    about = select(Approval.id, Approval.domains, Run.loop).where(
        Run.id == Approval.run_id, col(Approval.id).in_(select(Notice.subject))
    )
    routes = {key: routing.for_approval(config, loop, domains) for key, domains, loop in session.exec(about)}
    for notice in waiting:
        # SQLite uses a deleted row's id again.
        mark = f"{notice.id}@{notice.created.timestamp():.6f}"
        if notice.kind in _PLAIN:
            delivery = Delivery(notice.kind, mark, mark, [routing.for_loop(config, notice.loop)])
        else:
            delivery = Delivery(notice.kind, notice.subject, mark, routes[notice.subject])
        deliveries.setdefault((delivery.kind, delivery.subject), delivery).ids.append(notice.id)
    return list(deliveries.values())
