"""Text that is written for people to read, inside files that a machine runs."""

import re

# Not one with a long number, an address or an interpolation: those may be more than words.
_WORDS = r"\\.|/(?!/)|%(?!\()|\d{1,3}+(?!\d)"
_PHRASE = rf"""(?!.[,+ ]|.\. )(?:"(?:[^"\\\n\d@$#/%{{]|{_WORDS})*+"|'(?:[^'\\\n\d@/%{{]|{_WORDS})*+')"""
_TRANSLATOR = r"t|_[_ex]?|__d|_?trans(?:late|lation)?|lang|u?gettext(?:_lazy)?|esc_(?:html|attr)_[_ex]"
_TRANSLATED = re.compile(
    rf"(?P<call>\b(?:(?:{_TRANSLATOR})\( ?|T\[|(?:trans(?:late)?|__) ))(?P<text>{_PHRASE})"
    rf"(?:, ?'[a-z-]++' ?(?=\)))?|(?<=\{{\{{ ){_PHRASE}(?= ?\| ?trans)"
)
# The message of a refusal is often all that says what was checked.
_REFUSES = re.compile(
    r"raise|throw|abort|error|exception|(?<![a-z])die|fail|flash|alert|notice|warn|redirect|response|deny|forbid",
    re.IGNORECASE,
)
_WORD = r"[A-Za-z]++(?:['\u2019-][a-z]++)*+[,.:!?]?"
_RUN_OF_WORDS = re.compile(rf"(?<![\w.$@%:\u2019-])(?<!\w')(?:{_WORD}(?: |(?=[\n'\"<])|$)){{4,}}+")
# No language has these as keywords.
_ENGLISH = re.compile(r"\b(the|your?|our|we|will|please|are|be|has|have)\b", re.IGNORECASE)
_CAPTION = r"""(?:"[A-Z][a-z]*+ [A-Za-z ,.:!?'()/-]++"|'[A-Z][a-z]*+ [A-Za-z ,.:!?()/-]++')"""
_STYLE = (
    r"(?:(?:color|(?:background|border)(?:Color|Radius|Top|Bottom)?|boxShadow|font(?:Size|Weight|Family))"
    r"|(?:margin|padding)\w*+(?=: .[\d .-]++px))"
    r""": (?:'[\w #%.,()-]*+'|"[\w #%.,()-]*+"|theme\.[\w.]++)"""
)
_LABEL = re.compile(
    r"""^[ \t]*+(?:['":#]{0,2}(?:label|title|description|summary|help(?:_?[tT]ext)?|placeholder|tooltip"""
    r"""|heading|header|defaultMessage|verbose_name)['"]?[ \t]*+(?::|=>?) *+"""
    rf"""(?:{_CAPTION}|[\w$>.:-]*+\( ?''\))|{_STYLE}),?$""",
    re.MULTILINE,
)


def without_translations(text: str) -> str:
    """Empty the text or key that is handed to a translator, and drop the name of its catalogue."""

    def emptied(found: re.Match[str]) -> str:
        refuses = found["call"] and _REFUSES.search(text, max(found.start() - 80, 0), found.start())
        return (found["call"] or "") + (found["text"] if refuses else "''")

    return _TRANSLATED.sub(emptied, text)


def without_sentences(page: str) -> str:
    """One that leads up to a placeholder stays, because it says what the value is."""

    def kept(run: re.Match[str]) -> bool:
        return not _ENGLISH.search(run[0]) or page.startswith(("{", "<%", "<?"), run.end())

    return _RUN_OF_WORDS.sub(lambda run: run[0] if kept(run) else "", page)


def without_labels(text: str) -> str:
    """Empty the lines that only give something a caption or a style, such as `help_text="Shown to staff"`."""
    return _LABEL.sub("", text)
