"""The model APIs: where they are, what a call cost, and what a refusal means."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from loopd import clock
from loopd.config.settings import Provider


class Vendor(NamedTuple):
    url: str
    key_variable: str
    key_header: str
    key_prefix: str
    endpoints: str


VENDORS: dict[Provider, Vendor] = {
    "anthropic": Vendor(
        "https://api.anthropic.com", "ANTHROPIC_API_KEY", "x-api-key", "", r"/v1/messages(/count_tokens)?"
    ),
    "openai": Vendor(
        "https://api.openai.com",
        "OPENAI_API_KEY",
        "authorization",
        "Bearer ",
        r"/v1/(responses(/compact)?|chat/completions)",
    ),
    "google": Vendor(
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
        "x-goog-api-key",
        "",
        r"/v1beta/models/[\w.-]+:(streamGenerateContent|generateContent|countTokens)",
    ),
}

# OpenAI and Google give a total. Anthropic gives these parts, with cached tokens apart.
TOKEN_PARTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("total_tokens", "totalTokenCount")
_QUOTA = re.compile(
    r"usage.limit|hit your .{0,20}limit|insufficient_quota|credit balance|billing_error|per.?day|daily quota"
    r"|exhausted your|^quota exceeded",
    re.IGNORECASE,
)
_RESET_AT = re.compile(r'resets_?at"?: ?(\d{10})\b', re.IGNORECASE)
_RESET_IN = re.compile(r'(?:resets_in_seconds|retryDelay)": ?"?(\d{1,8})')


class Usage:
    """The tokens and model of one response, read from its lines as they pass."""

    def __init__(self) -> None:
        self.model: str | None = None
        self._counts: dict[str, int] = {}

    @property
    def tokens(self) -> int:
        totals = [self._counts.get(name, 0) for name in _TOTALS]
        return max(*totals, sum(self._counts.get(name, 0) for name in TOKEN_PARTS))

    def read(self, line: bytes) -> None:
        if b'"usage' not in line:
            return
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            event = json.loads(line.removeprefix(b"data:"))
            body = event.get("message") or event.get("response") or event
            self.model = body.get("model") or body.get("modelVersion") or self.model
            for name, count in (body.get("usage") or body.get("usageMetadata") or {}).items():
                if isinstance(count, int):
                    self._counts[name] = max(count, self._counts.get(name, 0))


def is_bad_key(status: int, body: str) -> bool:
    return status in (401, 403) or "API_KEY_INVALID" in body


def is_usage_limit(message: str) -> bool:
    return bool(_QUOTA.search(message))


def reset_time(message: str, headers: Mapping[str, str]) -> datetime | None:
    """When the vendor says that the quota comes back."""
    at = headers.get("anthropic-ratelimit-unified-reset", "")
    for stamp in [*re.findall(r"^\d{10}$", at), *_RESET_AT.findall(message)]:
        return datetime.fromtimestamp(int(stamp), UTC)
    for wait in [*re.findall(r"^\d{1,8}$", headers.get("retry-after", "")), *_RESET_IN.findall(message)]:
        return clock.now() + timedelta(seconds=int(wait))
    return None
