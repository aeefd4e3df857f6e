"""Making outside text safe to store and show."""

import hashlib
import json
import os
import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import unquote

# Terminal controls, lone surrogates, and the marks that reorder text on screen.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)([^\s/@]{1,500})@")
_PASSWORD = r"PASSWORD|PASSWD|PASSPHRASE|_PASS$|_PWD$"
_SECRET_NAME = re.compile(rf"(?:{_PASSWORD}|KEY|TOKEN|SECRET|CREDENTIALS?)(?:_|$)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!\w+://)\S{12,}")
# Other names that look secret, such as TOKEN_TYPE or PROJECT_KEY, often hold an ordinary word.
_PASSWORD_NAME = re.compile(rf"(?:{_PASSWORD}|SECRET|TOKEN|(?:SECRET|API)_?KEY)$", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z][a-z]{0,14}|[A-Z]{1,15}")
# Products' default passwords, and what people write in place of one. Shorter ones never count.
_STOCK_WORDS = {
    *("postgres", "postgresql", "rabbitmq", "minioadmin", "keycloak", "wordpress", "clickhouse", "cassandra"),
    *("password", "changeme", "changeit", "administrator", "database", "localhost", "development"),
    *("insecure", "placeholder", "redacted", "disabled", "required", "optional", "undefined"),
}
_SHORTEST = 8
_LONGEST_WORD = 30
REDACTED = "[secret]"
_issued: dict[object, list[str]] = {}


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
    if len(line) <= limit:
        return line
    space = line.rfind(" ", max(limit - _LONGEST_WORD, limit // 2), limit)
    return line[: limit - 1 if space < 0 else space] + "…"


def both_ends(text: str, limit: int) -> str:
    """A message on one line, cut in its middle if need be: the cause comes first, and the fix last."""
    line = inert(" ".join(text.split()))
    if len(line) <= limit:
        return line
    start = limit // 2
    space = line.find(" ", -start, _LONGEST_WORD - start)
    return f"{one_line(line, start)} {line[-start if space < 0 else space + 1 :]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(dollars: float) -> str:
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def duration(seconds: float) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def digest(data: str | bytes) -> str:
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()


def _is_telling(secret: str, name: str, value: str) -> bool:
    """Could this secret of a variable be in a text only because it leaked, and not by chance?"""
    if len(secret) < _SHORTEST or secret.lower() in _STOCK_WORDS:
        return False
    if not _WORD.fullmatch(secret):
        return True
    if secret == value:
        return bool(_PASSWORD_NAME.search(name))
    # A URL's password that is also its user, host or database is the project's name.
    return secret not in re.split(r"\W", _URL_PASSWORD.sub(r"\1@", value))


@lru_cache(maxsize=1024)
def _secrets_in(name: str, value: str, passed: bool) -> tuple[str, ...]:
    if passwords := [url[2] for url in _URL_PASSWORD.finditer(value)]:
        return (*passwords, *map(unquote, passwords))
    looks_secret = _SECRET_NAME.search(name) or (passed and _CREDENTIAL.fullmatch(value))
    if looks_secret and not value.startswith("/"):
        return (value,)
    return ()


def keep_secret(holder: object, value: str) -> None:
    """Mask a token that loopd was issued, and the holder's last one, which may still be good."""
    _issued[holder] = [value, *_issued.get(holder, [])[:1]]


def _issued_tokens() -> list[str]:
    return [token for tokens in list(_issued.values()) for token in tokens]


def secret_values(passed: Collection[str] = (), *, only_passed: bool = False) -> list[str]:
    """The secrets in loopd's environment, longest first. `passed` names variables handed to a command."""
    found = {token for token in _issued_tokens() if len(token) >= _SHORTEST}
    for name, value in os.environ.items():
        if name in passed or not only_passed:
            secrets = _secrets_in(name, value, name in passed)
            found.update(each for each in secrets if _is_telling(each, name, value))
    return sorted(found, key=len, reverse=True)


@lru_cache(maxsize=1024)
def _masks(name: str, value: str, passed: bool) -> dict[str, str]:
    """What to replace, and by what. A weak secret is known by what stands around it."""
    masks = {url[0]: f"{url[1]}{REDACTED}@" for url in _URL_PASSWORD.finditer(value)}
    for secret in _secrets_in(name, value, passed):
        if _is_telling(secret, name, value):
            masks[secret] = REDACTED
            masks[json.dumps(secret, ensure_ascii=False)[1:-1]] = REDACTED  # As an agent's CLI prints it.
        elif secret == value and len(secret) >= _SHORTEST:
            masks[f"{name}={secret}"] = f"{name}={REDACTED}"
    return masks


def redact(text: str, passed: Collection[str] = ()) -> str:
    if len(text) < _SHORTEST:
        return text
    masks = dict.fromkeys(_issued_tokens(), REDACTED)
    for name, value in os.environ.items():
        masks.update(_masks(name, value, name in passed))
    for secret in sorted(masks, key=len, reverse=True):
        text = text.replace(secret, masks[secret])
    return text


def scrub(text: str, passed: Collection[str] = ()) -> str:
    """What a command or an agent wrote, fit to store: inert, and with no secret in it."""
    return inert(_URL_PASSWORD.sub(rf"\1{REDACTED}@", redact(_COLOUR.sub("", text), passed)))
