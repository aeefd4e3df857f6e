"""Text that is written for people to read, inside files that a machine runs."""

import re

_PHRASE = r"""(?:"[A-Za-z.][A-Za-z_ ,.:!?'-]*+"|'[A-Za-z.][A-Za-z_ ,.:!?-]*+')"""
TRANSLATED = (
    rf"\b(?:(?:[tT_]|__|trans(?:late|lation)?|lang|gettext)\(|T\[|(?:trans(?:late)?|__) ){_PHRASE}"
    rf"|{_PHRASE}(?= ?\| ?trans)"
)
"""The text or key that is handed to a translator."""

_WORD = r"[A-Za-z]++(?:['\u2019-][a-z]++)*+[,.:!?]?"
_RUN_OF_WORDS = re.compile(rf"(?<![\w.$@%:\u2019-])(?<!\w')(?:{_WORD}(?: |(?=[\n'\"<])|$)){{4,}}+")
# No language has these as keywords.
_ENGLISH = re.compile(r"\b(the|your?|our|we|will|please|are|be|has|have|that)\b", re.IGNORECASE)
_CAPTION = r"""(?:"[A-Z][a-z]*+ [A-Za-z ,.:!?'()/-]++"|'[A-Z][a-z]*+ [A-Za-z ,.:!?()/-]++')"""
_LABEL = re.compile(
    r"""^[ \t]*+['":#]{0,2}(?:label|title|description|summary|help(?:_?[tT]ext)?|placeholder|tooltip"""
    rf"""|heading|defaultMessage|verbose_name)['"]? *+(?::|=>?) *+(?:{_CAPTION}|(?:{TRANSLATED})\)),?$""",
    re.MULTILINE,
)


def without_sentences(text: str) -> str:
    """Lines keep their numbers, and placeholders, numbers and addresses stay."""
    return _RUN_OF_WORDS.sub(lambda run: "" if _ENGLISH.search(run[0]) else run[0], text)


def without_labels(text: str) -> str:
    """Empty the lines that only give something a caption, such as `help_text="Shown to staff"`."""
    return _LABEL.sub("", text)
