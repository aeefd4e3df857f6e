"""Card numbers, IBANs and national ids in text, told from other numbers by their checksums."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from loopd.config.domain import IdentifierKind


class Identifier(NamedTuple):
    kind: IdentifierKind
    name: str
    """For a person, such as "a card number"."""
    line: int
    """From 1."""
    text: str

    @property
    def is_sample(self) -> bool:
        """Is it plainly made up, as 4242 4242 4242 4242 and 123-45-6789 are?"""
        digits = re.sub(r"\D", "", self.text)
        return len(set(digits)) <= 3 or "123456" in digits


class _Format(NamedTuple):
    kind: IdentifierKind
    name: str
    checker: str
    """A module of python-stdnum."""
    shape: str


_ISSUER = r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])"
# One number in ten passes a check digit by chance, so each has a telling shape too.
_FORMATS = [
    _Format("card", "a card number", "luhn", _ISSUER + r"\d\d([ -]?)\d{4}\1\d{4}\1\d{4}"),
    _Format("card", "a card number", "luhn", r"3[47]\d\d([ -]?)\d{6}\1\d{5}"),
    _Format("iban", "an IBAN", "iban", r"[A-Z]{2}\d\d[A-Z\d]{11,30}"),
    _Format("iban", "an IBAN", "iban", r"[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?"),
    _Format("national-id", "a social security number", "us.ssn", r"\d{3}-\d\d-\d{4}"),
    _Format("national-id", "a Belgian national number", "be.nn", r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d"),
    _Format("national-id", "a Brazilian CPF", "br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    _Format("national-id", "a Chinese resident id", "cn.ric", r"\d{6}(?:19|20)\d{9}[\dX]"),
    _Format("national-id", "a Finnish personal id", "fi.hetu", r"\d{6}[-+A]\d{3}[\dA-Y]"),
    _Format("national-id", "a French NIR", "fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d"),
    _Format("national-id", "an Aadhaar number", "in_.aadhaar", r"(?<!\d )\d{4} \d{4} \d{4}(?! \d)"),
    _Format("national-id", "an Italian fiscal code", "it.codicefiscale", r"[A-Z]{6}\d\d\w{4}\d{3}[A-Z]"),
    _Format("national-id", "a Japanese My Number", "jp.in_", r"(?<!\d )\d{4}([ -])\d{4}\1\d{4}(?! \d)"),
    _Format("national-id", "a Korean resident number", "kr.rrn", r"\d{6}-\d{7}"),
    _Format("national-id", "a Mexican CURP", "mx.curp", r"[A-Z]{4}\d{6}[A-Z]{6}[A-Z\d]\d"),
    _Format("national-id", "a Spanish DNI", "es.dni", r"\d{8}-?[A-Z]"),
    _Format("national-id", "a Spanish NIE", "es.nie", r"[XYZ]-?\d{7}-?[A-Z]"),
    _Format("national-id", "a Swedish personal number", "se.personnummer", r"(?:19|20)?\d{6}-\d{4}"),
    _Format("national-id", "a Swiss AHV number", "ch.ssn", r"756\.\d{4}\.\d{4}\.\d\d"),
]
# Every shape lies within such a stretch. Looking only there keeps long lines cheap.
_STRETCH = re.compile(r"[A-Z0-9][A-Z0-9 .+-]{8,}")
_ENOUGH_DIGITS = re.compile(r"\d(?:[ .A-Z+-]{0,7}\d){6}")


def find(text: str) -> Iterator[Identifier]:
    """Each identifier in the text, in the order of its lines."""
    for number, line in enumerate(text.split("\n"), 1):
        for stretch in _STRETCH.finditer(line):
            if _ENOUGH_DIGITS.search(stretch[0]):
                yield from _in_stretch(stretch, number)


def _in_stretch(stretch: re.Match[str], line: int) -> Iterator[Identifier]:
    end = stretch.end() + 1  # a shape looks at the character that follows it
    for form in _FORMATS:
        for match in _standing_alone(form.shape).finditer(stretch.string, stretch.start(), end):
            if valid := _valid_part(form, match[0]):
                yield Identifier(form.kind, form.name, line, valid)


def _valid_part(form: _Format, text: str) -> str | None:
    if _passes_checksum(form, text):
        return text
    if form.kind == "iban" and " " in text:
        # A word that follows, such as BIC, looks like one more group.
        return _valid_part(form, text.rpartition(" ")[0])
    return None


def _passes_checksum(form: _Format, text: str) -> bool:
    is_valid = _checker(form.checker).is_valid
    if form.kind == "card":
        return bool(is_valid(re.sub("[ -]", "", text)))
    if form.kind == "iban":
        # The library's lists of banks may be older than the account.
        return bool(is_valid(text, check_country=False))
    return bool(is_valid(text))


@cache
def _standing_alone(shape: str) -> re.Pattern[str]:
    """Not a part of a longer word, a decimal fraction or a UUID."""
    return re.compile(rf"(?<!\w)(?<!\d\.)(?<![\da-f]{{4}}-){shape}(?!\w|[.-]\d)", re.ASCII)


@cache
def _checker(name: str) -> ModuleType:
    # Imported on first use: most changes hold no such number.
    return import_module(f"stdnum.{name}")
