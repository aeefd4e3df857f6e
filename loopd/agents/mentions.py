"""Some CLIs attach any file that a prompt names after an @, unseen by the guard. Outside text may not."""

import re
from collections.abc import Iterable

NOTE = r"Above, read each \@ as a plain @."
_PATH_STARTS = ("/", "~", ".", "\\", '"', "'")


def as_text(prompt: str, mention: re.Pattern[str], own: str, top_level: Iterable[str]) -> str:
    """Escape each mention that may be a file, but for those in the step's `own` prompt.

    `top_level` has the names in the working tree. A decorator or an address is none, and stays as it is.
    """
    meant = set(mention.findall(own))
    starts = (*_PATH_STARTS, *top_level)

    def escape(found: re.Match[str]) -> str:
        word = found[0]
        may_be_a_file = ".." in word or any(name.startswith(starts) for name in word.split("@"))
        if may_be_a_file and word not in meant:
            return word.replace("@", r"\@")
        return word

    escaped = mention.sub(escape, prompt)
    if escaped == prompt:
        return prompt
    return f"{escaped}\n\n{NOTE}"
