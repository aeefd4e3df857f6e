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
_ENGLISH = re.compile(r"\b(the|your?|our|we|will|please|are|be|has|have)\b", re.IGNORECASE)
_CAPTION = r"""(?:"[A-Z][a-z]*+ [A-Za-z ,.:!?'()/-]++"|'[A-Z][a-z]*+ [A-Za-z ,.:!?()/-]++')"""
_LABEL = re.compile(
    r"""^[ \t]*+['":#]{0,2}(?:label|title|description|summary|help(?:_?[tT]ext)?|placeholder|tooltip"""
    rf"""|heading|defaultMessage|verbose_name)['"]? *+(?::|=>?) *+(?:{_CAPTION}|(?:{TRANSLATED})\)),?$""",
    re.MULTILINE,
)


def without_sentences(page: str) -> str:
    """One that leads up to a placeholder stays, because it says what the value is."""

    def kept(run: re.Match[str]) -> bool:
        return not _ENGLISH.search(run[0]) or page.startswith(("{", "<%", "<?"), run.end())

    return _RUN_OF_WORDS.sub(lambda run: run[0] if kept(run) else "", page)


def without_labels(text: str) -> str:
    """Empty the lines that only give something a caption, such as `help_text="Shown to staff"`."""
    return _LABEL.sub("", text)
