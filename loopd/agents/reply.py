"""Reading a model's reply as it passes: what it used, and whether it failed or refused."""

import json
import re
from contextlib import suppress
from typing import Any

from loopd.agents.usage import Json, Usage, usage_in

# Most lines hold only a few words of the answer, and are not worth parsing.
_TELLING = re.compile(rb'"usage|"error"|refusal|content_filter|finishReason|blockReason')
_GOOGLE_REFUSALS = ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII")


class ReplyReader:
    def __init__(self, model: str) -> None:
        self.model = model
        """The one that was asked, until the reply names its own."""
        self.error: Json | None = None
        """A failure that came inside an HTTP 200."""
        self.refusal: str | None = None
        """Its words, which may be none, if it refused."""
        self._counts: Json = {}

    @property
    def usage(self) -> list[Usage]:
        return [each for each in usage_in(self._counts, self.model) if each.tokens]

    def read(self, line: bytes) -> bool:
        """Takes a line of a stream, or a whole reply. Says whether it may have held news."""
        if not _TELLING.search(line):
            return False
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            parsed = json.loads(line.removeprefix(b"data:"))
            for event in parsed if isinstance(parsed, list) else [parsed]:
                self._read_event(event)
        return True

    def _read_event(self, event: Json) -> None:
        if event.get("type") == "error":
            self.error = event
            return
        body = event.get("message") or event.get("response") or event
        self.model = str(body.get("model") or body.get("modelVersion") or self.model)
        self._merge(body.get("usage") or body.get("usageMetadata") or {})
        self._merge({"service_tier": body.get("service_tier")})
        if body.get("error"):
            self.error = {"error": body["error"]}
        if (words := _refusal_in(body)) is not None:
            self.refusal = words

    def _merge(self, counts: Json) -> None:
        """A stream's counts are running totals, and a later event may leave some out."""
        for name, value in counts.items():
            if value or (value == 0 and name not in self._counts):
                self._counts[name] = value


def _refusal_in(body: Any) -> str | None:
    match body:
        case {"delta": {"stop_reason": "refusal"} as end} | ({"stop_reason": "refusal"} as end):
            return str((end.get("stop_details") or {}).get("explanation") or "")
        case {"item": {"content": [{"type": "refusal", "refusal": str(words)}, *_]}}:
            return words
        case {"incomplete_details": {"reason": "content_filter"}}:
            return ""
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return ""
        case {"candidates": [{"finishReason": reason}, *_]} if reason in _GOOGLE_REFUSALS:
            return f"The model refused: {reason}."
        case {"promptFeedback": {"blockReason": reason}}:
            return f"The model refused: {reason}."
    return None
