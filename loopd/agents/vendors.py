"""The model APIs: where they are, and what their errors mean."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from loopd import clock
from loopd.config.settings import Auth, Provider


class Vendor(NamedTuple):
    url: str
    url_variable: str
    """Where its own CLI looks for a gateway."""
    key_variable: str
    auth: Auth
    endpoints: str
    token_variable: str | None = None
    """Where its own CLI looks for a gateway's bearer token."""


VENDORS: dict[Provider, Vendor] = {
    "anthropic": Vendor(
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        auth="x-api-key",
        endpoints=r"/v1/messages(/count_tokens)?",
        token_variable="ANTHROPIC_AUTH_TOKEN",
    ),
    "openai": Vendor(
        url="https://api.openai.com",
        url_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        auth="bearer",
        endpoints=r"/v1/(responses(/compact)?|chat/completions)",
    ),
    "google": Vendor(
        url="https://generativelanguage.googleapis.com",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variable="GEMINI_API_KEY",
        auth="x-goog-api-key",
        endpoints=r"/v1beta/models/[\w.-]+:(streamGenerateContent|generateContent|countTokens)",
    ),
}
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")

_QUOTA = re.compile(
    r"usage.limit|hit your .{0,20}limit|insufficient_quota|credit balance|billing_error"
    r"|per.?day|daily quota|exhausted your|^quota exceeded|budget_exceeded",
    re.IGNORECASE,
)
_STATUS = r"(?:status|error|code|HTTP)\W{1,3}"
_RATE_LIMIT = re.compile(rf"{_STATUS}429\b|\(429\)|rate.limit", re.IGNORECASE)
_OUTAGE = re.compile(
    rf"{_STATUS}5\d\d\b|overloaded|high demand|stream disconnected|fetch failed"
    r"|(?:unable to|cannot) connect|connection (?:error|refused)",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    rf"{_STATUS}404\b|(?:model|entity).{{0,80}}not.(?:found|exist)|(?:unknown|invalid) model",
    re.IGNORECASE,
)
_GOOGLES_DAILY_QUOTA = re.compile(r"PerDay|_per_day|daily quota")
_GOOGLES_DAY = "America/Los_Angeles"
_RESET_AT = re.compile(r'resets_?at"?: ?(\d{10})\b', re.IGNORECASE)
_RESET_IN = re.compile(r'(?:resets_in_seconds|retryDelay)": ?"?(\d{1,8})')
_STATUS_BY_ERROR = {
    r"rate.?limit|RESOURCE_EXHAUSTED": 429,
    r"authentication_error|invalid_api_key": 401,
    r"invalid_|context_length|too_large|_policy": 400,
}


def key_header(auth: Auth, key: str) -> tuple[str, str]:
    if auth == "bearer":
        return "authorization", f"Bearer {key}"
    return auth, key


def is_bad_key(status: int, body: str) -> bool:
    return status == 401 or "API_KEY_INVALID" in body


def is_usage_limit(message: str) -> bool:
    return bool(_QUOTA.search(message))


def is_rate_limit(message: str) -> bool:
    """In a CLI's own words."""
    return bool(_RATE_LIMIT.search(message))


def is_outage(message: str) -> bool:
    """In a CLI's own words."""
    return bool(_OUTAGE.search(message))


def is_unknown_model(message: str) -> bool:
    """In a CLI's own words."""
    return bool(_UNKNOWN_MODEL.search(message))


def status_meant(error: str) -> int:
    """The HTTP status that an error inside a stream would have had."""
    if found := re.search(r'"code": "?([45]\d\d)\b', error):
        return int(found[1])
    if is_usage_limit(error):
        return 429
    for pattern, status in _STATUS_BY_ERROR.items():
        if re.search(pattern, error):
            return status
    return 500


def reset_time(message: str, headers: Mapping[str, str]) -> datetime | None:
    """When the vendor says that it will answer again."""
    # Google names a delay of seconds even when nothing is left until its midnight.
    if _GOOGLES_DAILY_QUOTA.search(message):
        zone = ZoneInfo(_GOOGLES_DAY)
        tomorrow = clock.now().astimezone(zone).date() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), zone).astimezone(UTC)
    at = headers.get("anthropic-ratelimit-unified-reset", "")
    if found := re.fullmatch(r"(\d{10})", at) or _RESET_AT.search(message):
        return datetime.fromtimestamp(int(found[1]), UTC)
    after = headers.get("retry-after", "")
    if found := re.fullmatch(r"(\d{1,8})", after) or _RESET_IN.search(message):
        return clock.now() + timedelta(seconds=int(found[1]))
    return None
