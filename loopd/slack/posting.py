"""Putting a message or a file into Slack once. Slack takes no idempotency key, so history is asked."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from loopd.engine.jobs import Claim
from loopd.slack.api import Declined, Json, Slack
from loopd.store.columns import now
from loopd.store.slack_tables import SlackMessage
from loopd.text import digest

CLOCK_SKEW = timedelta(minutes=10)
SNIPPET_LIMIT = 1_000_000

_UNEDITABLE = {"message_not_found", "cant_update_message", "edit_window_closed"}


@dataclass(frozen=True)
class Poster:
    claim: Claim
    slack: Slack

    def post(self, sent: SlackMessage, content: Json, thread: str | None = None) -> None:
        if sent.ts:
            return
        if found := sent.started and self._find(sent, thread):
            sent.channel_id, sent.ts = found
        else:
            with self._intent(sent):
                quiet = {"unfurl_links": False, "unfurl_media": False, "mrkdwn": False, "parse": "none"}
                where = {"channel": sent.channel, "thread_ts": thread}
                reply = self.slack.call("chat_postMessage", **where, **_marked(sent, content), **quiet)
            sent.channel_id, sent.ts, sent.shown = reply["channel"], reply["ts"], _digest(content)
        sent.started = None
        self._save(sent)

    def edit(self, sent: SlackMessage, content: Json) -> None:
        """A message that someone has deleted, or that is too old to edit, is left as not yet posted."""
        if sent.shown == _digest(content):
            return
        try:
            where = {"channel": sent.channel_id, "ts": sent.ts}
            self.slack.call("chat_update", **where, **_marked(sent, content), parse="none")
            sent.shown = _digest(content)
        except Declined as error:
            if error.code not in _UNEDITABLE:
                raise
            sent.ts, sent.started, sent.attached = None, None, False
        self._save(sent)

    def attach(self, sent: SlackMessage, files: Mapping[str, str]) -> None:
        """Put files, by name, into the message's thread."""
        uploads = [_upload(name, text.encode()) for name, text in files.items() if text]
        if uploads and not (sent.started and self._has_files(sent)):
            with self._intent(sent):
                where = {"channel": sent.channel_id, "thread_ts": sent.ts}
                self.slack.call("files_upload_v2", **where, file_uploads=uploads)
        sent.started, sent.attached = None, True
        self._save(sent)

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
            if any(block.get("block_id") == sent.subject for block in each.get("blocks", [])):
                return channel, each["ts"]
        return None

    def _has_files(self, sent: SlackMessage) -> bool:
        return any(each.get("files") for _, each in self._own_messages(sent, sent.ts))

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


def _marked(sent: SlackMessage, content: Json) -> Json:
    first, *rest = content["blocks"]
    return content | {"blocks": [first | {"block_id": sent.subject}, *rest]}


def _digest(content: Json) -> str:
    return digest(json.dumps(content))


def _upload(name: str, data: bytes) -> Json:
    kind = "diff" if name.endswith(".diff") else "text"
    return {"filename": name, "content": data, "snippet_type": kind if len(data) < SNIPPET_LIMIT else None}
