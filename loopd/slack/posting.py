"""Putting a message or a file into Slack once. Slack takes no idempotency key, so history is asked."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from slack_sdk.web import SlackResponse

from loopd.clock import now
from loopd.engine.state.jobs import Claim
from loopd.slack.api import Declined, Json, Outage, Slack
from loopd.slack.blocks import bold, fit, message, paragraph
from loopd.store.slack_tables import SlackMessage
from loopd.text import digest

CLOCK_SKEW = timedelta(minutes=10)
SNIPPET_LIMIT = 1_000_000
AS_TEXT = 10_000
"""The bytes of its files that a thread shows, where Slack takes none."""

UPLOAD_PATIENCE = timedelta(hours=1)
"""How long an upload may fail for no stated reason before it is given up."""

QUIET = {"unfurl_links": False, "unfurl_media": False, "mrkdwn": False, "parse": "none"}
GONE = {"is_archived", "not_in_channel", "channel_not_found"}
_ELSEWHERE = "loopd's command line and dashboard have it all."
_UNEDITABLE = {"message_not_found", "cant_update_message", "edit_window_closed"}


@dataclass(frozen=True)
class Poster:
    claim: Claim
    slack: Slack

    def post(self, sent: SlackMessage, content: Json, thread: str | None = None) -> None:
        if found := sent.started and self._find(sent, thread):
            sent.channel_id, sent.ts = found
        else:
            with self._intent(sent):
                reply = self._say(sent.channel, thread, _marked(sent.subject, content))
            sent.channel_id, sent.ts, sent.shown = reply["channel"], reply["ts"], _digest(content)
        sent.started = None
        self._save(sent)

    def edit(self, sent: SlackMessage, content: Json) -> None:
        """A message that someone has deleted, or that is too old to edit, is left as not yet posted."""
        if sent.shown == _digest(content):
            return
        try:
            where = {"channel": sent.channel_id, "ts": sent.ts}
            self.slack.call("chat_update", **where, **_marked(sent.subject, content), parse="none")
            sent.shown = _digest(content)
        except Declined as error:
            if error.code not in _UNEDITABLE:
                raise
            sent.ts, sent.started, sent.attached = None, None, False
        self._save(sent)

    def attach(self, sent: SlackMessage, files: Mapping[str, str]) -> None:
        """Put files, by name, into the message's thread."""
        files = {name: text for name, text in files.items() if text}
        if files and not (sent.started and self._has_files(sent)):
            with self._intent(sent):
                self._share(sent, files)
        sent.started, sent.attached = None, True
        self._save(sent)

    def _share(self, sent: SlackMessage, files: Mapping[str, str]) -> None:
        uploads = [_upload(name, text.encode()) for name, text in files.items()]
        try:
            self.slack.call(
                "files_upload_v2", channel=sent.channel_id, thread_ts=sent.ts, file_uploads=uploads
            )
        except (Declined, Outage) as error:
            if not (cause := _why_given_up(error, sent)):
                raise
            self._give_up(sent, files, cause)

    def _give_up(self, sent: SlackMessage, files: Mapping[str, str], cause: str) -> None:
        try:
            self._say(sent.channel, sent.ts, _marked("files", _as_text(files, cause)))
        except Declined as error:
            if error.unsure or stops_every_file(error):
                raise
            word = f"Slack refused a file ({cause}), and its text. {_ELSEWHERE}"
            self._say(sent.channel, sent.ts, _marked("files", message(word, [paragraph([[word]])])))

    def _say(self, channel: str, thread: str | None, content: Json) -> SlackResponse:
        return self.slack.call("chat_postMessage", channel=channel, thread_ts=thread, **content, **QUIET)

    @contextmanager
    def _intent(self, sent: SlackMessage) -> Iterator[None]:
        earlier, sent.started = sent.started, sent.started or now()
        self._save(sent)
        try:
            yield
        except Declined as error:
            if not (error.unsure or earlier):
                sent.started = None
                self._save(sent)
            raise

    def _save(self, sent: SlackMessage) -> None:
        with self.claim.transaction() as session:
            session.merge(sent)

    def _find(self, sent: SlackMessage, thread: str | None) -> tuple[str, str] | None:
        for channel, each in self._own_messages(sent, thread):
            if _is_marked(sent.subject, each):
                return channel, each["ts"]
        return None

    def _has_files(self, sent: SlackMessage) -> bool:
        replies = self._own_messages(sent, sent.ts)
        return any(each.get("files") or _is_marked("files", each) for _, each in replies)

    def _own_messages(self, sent: SlackMessage, thread: str | None) -> Iterator[tuple[str, Json]]:
        assert sent.started
        oldest = f"{(sent.started - CLOCK_SKEW).timestamp():.6f}"
        method, within = (
            ("conversations_replies", {"ts": thread}) if thread else ("conversations_history", {})
        )
        try:
            channel = self.slack.channel_id(sent.channel_id or sent.channel)
            for each in self.slack.pages(method, "messages", channel=channel, oldest=oldest, **within):
                if each.get("user") == self.slack.me["user_id"]:
                    yield channel, each
        except Declined as error:
            # Where history cannot be read, a second copy is better than none.
            if error.wait or error.unsure:
                raise


def stops_every_file(error: Declined) -> bool:
    """It is about the pace, the app or the channel. Any other refusal is taken to be about the file."""
    return bool(error.wait) or error.code in GONE or error.code == "missing_scope"


def _why_given_up(error: Declined | Outage, sent: SlackMessage) -> str | None:
    """None if the file may yet be accepted."""
    if isinstance(error, Declined):
        if stops_every_file(error):
            return None
        if not error.unsure:
            return error.code
    if sent.started and now() - sent.started > UPLOAD_PATIENCE:
        return "an hour of failed uploads"
    return None


def _marked(mark: str, content: Json) -> Json:
    first, *rest = content["blocks"]
    return content | {"blocks": [first | {"block_id": mark}, *rest]}


def _is_marked(mark: str, content: Json) -> bool:
    return any(block.get("block_id") == mark for block in content.get("blocks", []))


def _as_text(files: Mapping[str, str], cause: str) -> Json:
    title = f"Slack refused a file ({cause}), so here is its text."
    blocks = [paragraph([[title]])]
    for name, text in files.items():
        shown = fit(text, AS_TEXT // len(files))
        heading = name if shown == text else f"{name}, cut short. {_ELSEWHERE}"
        blocks += [paragraph([[bold(heading)]]), paragraph([[shown]], "preformatted")]
    return message(title, blocks)


def _digest(content: Json) -> str:
    return digest(json.dumps(content))


def _upload(name: str, data: bytes) -> Json:
    kind = "diff" if name.endswith(".diff") else "text"
    return {"filename": name, "content": data, "snippet_type": kind if len(data) < SNIPPET_LIMIT else None}
