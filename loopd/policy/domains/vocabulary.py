"""Finding words in code, however the identifiers are written."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from loopd.config.pattern import options

# From this length a word is no accident inside a longer one, as `payment` in `paymentmethod`.
_LONG = 7
_UPPER = "".join(char for char in map(chr, range(0x590)) if char.isupper())
_LOWER = "".join(char for char in map(chr, range(0x590)) if char.islower())
_JOINT = re.compile(
    rf"(?=[{_UPPER}0-9])(?:(?<=[{_LOWER}])|(?<=[{_UPPER}])(?=[0-9]|.(?!s\b|s[_{_UPPER}])[{_LOWER}]))"
    r"|(?<=[0-9])(?=[A-Za-z])"
)
# Sooner or later, a checksum spells `fee` or `JWt`. The names are well known, and mean something else.
_LOOKALIKE = re.compile(
    r"\b(?:[0-9a-f]{12,}+\b|[0-9a-f]{8}-[0-9a-f-]{27}|(?:sha\d{3}-|h1:)[\w+/]{40,}+|SilverStripe|encrypted-media"
    r"|(?:annotation\.RetentionPolicy|RetentionPolicy\.[A-Z]{5,})|Notifications?\.(?:requestP|p)ermission"
    r"|[cC]ancel(?:lation)?Token|governing permissions|block user_|paypal\.me/"
    r"|private (?=route:)|(?<=\.)first\.name|[oO]pen[sS]treet[mM]ap|is_tax(?=\( ?['\")])"
    r"|swappable_dependency\(settings\.AUTH_USER_MODEL"
    r"|image/(?:png|jpeg|gif|webp);base64,[\w+/]++"
    r"|revokeObjectURL|accesskey(?==[\"'].[\"'])|_POST(?=\[.code))"
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_PIECE = re.compile(r".?[^\x00-\x7f]{1,500}")
_SEPARATOR = r"[-. \t/:>?\[\]'\"()]"
_BETWEEN_WORDS = _SEPARATOR + "{0,4}(?:get-)?"
_BETWEEN = re.compile(_SEPARATOR + "+")

Found = dict[int, str]
"""The first word found on each line, by line number."""


def fold(text: str) -> str:
    """One spelling for every case, width and composition of the same letters."""
    return normalised(text).casefold().encode(errors="replace").decode()


def split(text: str) -> bytes:
    """`cardNumber` and `CARD_NUMBER` become `card-number`. Lines keep their numbers."""
    return _JOINT.sub("-", normalised(text)).replace("_", "-").casefold().encode(errors="replace")


def without_lookalikes(text: str) -> str:
    return _LOOKALIKE.sub("0", text)


def normalised(text: str) -> str:
    if text.isascii():
        return text
    # In pieces, because normalising a long run of accents takes quadratic time.
    return _PIECE.sub(lambda piece: unicodedata.normalize("NFKC", piece[0]), _INVISIBLE.sub("", text))


def find(words: Sequence[str], text: bytes, inflect: bool = True) -> Found:
    """Where these words are, in text that has been `split`."""
    found: Found = {}
    if not words:
        return found
    line = 1
    counted = 0
    for match in _search(tuple(words), inflect).finditer(text):
        line += text.count(b"\n", counted, match.start())
        counted = match.start()
        found[line] = _BETWEEN.sub(" ", match[1].decode())
    return found


def find_by_line(words: Sequence[str], lines: dict[int, str]) -> Found:
    """Where these words are, in some numbered lines of a file."""
    if not words:
        return {}
    numbers = list(lines)
    found = find(words, split("\n".join(lines.values())))
    return {numbers[index - 1]: word for index, word in found.items()}


@lru_cache(maxsize=256)
def _search(entries: tuple[str, ...], inflect: bool) -> Any:
    # Taking the rest of the line as well leaves one match a line, however long it is.
    pattern = f"({'|'.join(_pattern(entry, inflect) for entry in entries)}).*"
    return re2.compile(pattern.encode(), options(max_mem=256 << 20))


def _pattern(entry: str, inflect: bool) -> str:
    words = [word for word in re.split(r"[-\s]+", split(entry).decode()) if word]
    last = words[-1]
    parts = [_spelled(word) for word in words]
    if inflect:
        parts[-1] = _inflected(last)
    pattern = _BETWEEN_WORDS.join(parts)
    if not entry.isascii():
        return pattern  # Japanese and Chinese put nothing between words.
    if words[0][0].isalnum():
        pattern = r"\b" + pattern
    if last[-1].isalnum():
        pattern += r"\b"
    if len(words) == 1 and len(last) >= _LONG:
        pattern += f"|{re2.escape(last)}"
    return pattern


def _spelled(word: str) -> str:
    """The word, even if split once more: `paypal` is also written `PayPal`."""
    return "-?".join(map(re2.escape, word))


def _inflected(word: str) -> str:
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return _spelled(word)
    if word.endswith("y"):
        return _spelled(word[:-1]) + "-?(?:ys?|ie[sd]|ying)"
    if word.endswith("e") and len(word) > 3:
        return _spelled(word[:-1]) + "-?(?:e[sd]?|ing)"
    return _spelled(word) + "(?:s|es|ed|ing)?"
