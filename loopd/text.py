"""Making outside text safe to store and show."""

import hashlib
import os
import re
from collections.abc import Collection
from functools import lru_cache

# Terminal controls, lone surrogates, and the marks that reorder text on screen.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)([^\s/@]{1,500})@")
_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!\w+://)\S{12,}")
_ACTS_ON_FORGES = re.compile(
    r"(?<!\w)@|\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?=:?\s+(?:\S{0,200}[#!]\d|https?:|gh-))"
    r"|\[(?=(?:skip|no|ci|actions)[ -]\w+\])",
    re.IGNORECASE,
)
_SHORTEST = 8
REDACTED = "[secret]"


def inert(text: str) -> str:
    """Spell out every character that could move a cursor, reorder a line or fail to encode."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text: a log names its cause at one or the other."""
    if len(text) <= limit:
        return text
    half = max(limit // 2 - 20, 1)
    return f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    line = inert(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def unlinked(text: str) -> str:
    """For a forge: break mentions, closing keywords and [skip ci] with a zero-width space."""
    return _ACTS_ON_FORGES.sub("\\g<0>\u200b", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def digest(data: str | bytes) -> str:
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()


@lru_cache(maxsize=1024)
def _secret_in(name: str, value: str, passed: bool) -> str:
    if url := _URL_PASSWORD.search(value):
        return url[2] if len(url[2]) >= _SHORTEST else ""
    looks_secret = _SECRET_NAME.search(name) or (passed and _CREDENTIAL.fullmatch(value))
    return value if looks_secret and len(value) >= _SHORTEST and not value.startswith("/") else ""


def secret_values(passed: Collection[str] = ()) -> list[str]:
    """The secrets in loopd's environment, longest first. `passed` names variables handed to a command."""
    found = {_secret_in(name, value, name in passed) for name, value in os.environ.items()}
    return sorted(found - {""}, key=len, reverse=True)


def redact(text: str, passed: Collection[str] = ()) -> str:
    for secret in secret_values(passed) if len(text) >= _SHORTEST else ():
        text = text.replace(secret, REDACTED)
    return text


def scrub(text: str, passed: Collection[str] = ()) -> str:
    """What a command or an agent wrote, fit to store: inert, and with no secret in it."""
    return inert(_URL_PASSWORD.sub(rf"\1{REDACTED}@", redact(_COLOUR.sub("", text), passed)))
