"""Imports that are only sorted, regrouped, or rid of names that nothing uses."""

import re
from collections.abc import Iterator

from loopd.policy.domains.outline import Side

_CLASS = r"[A-Z]++[a-z]\w*+"
# Any other import may be there for what it does, such as registering a handler.
_OF_NAMES = re.compile(
    r"^(?:(?:import|use) (?P<package>[\w\\.]{0,300}[\\.])?(?P<name>[A-Z]\w*+);"
    rf"|from (?P<module>[\w.]++) import (?P<classes>{_CLASS}(?:, {_CLASS})*+)"
    r"|import (?P<type>type )?(?P<names>(?:\w++, )?\{[\w\s,]*+\}|\w++)"
    r" from ['\"](?P<file>[^'\"\n]++)['\"];?)$",
    re.MULTILINE,
)


def only_tidied(new: Side, old: Side) -> bool:
    """Is no name new, and was each one that is gone used nowhere, in any spelling?"""
    after, before = (set(_sources(side)) for side in (new, old))
    if not (before and after <= before and new.text):
        return False
    if after == before:
        return True
    rest = "\n".join(_OF_NAMES.sub("", side.code) for side in (new, old))
    used = {
        *re.findall(r"\w+", rest),
        *(tag.title().replace("-", "") for tag in re.findall(r"<([\w-]+)", rest)),
    }
    return not any(name in used for name, *_ in before - after)


def lines(side: Side) -> set[int]:
    found, line, last = set[int](), 1, 0
    for match in _OF_NAMES.finditer(side.code):
        line, last = line + side.code.count("\n", last, match.start()), match.start()
        found.update(range(line, line + match[0].count("\n") + 1))
    return found


def _sources(side: Side) -> Iterator[tuple[str | None, ...]]:
    """Each name, with all that says what it stands for."""
    for match in _OF_NAMES.finditer(side.code):
        source = match["package"] or match["module"] or match["file"]
        default, _, named = (match["name"] or match["classes"] or match["names"]).partition("{")
        for form, names in ("default", default), ("named", named):
            for item in re.finditer(r"(?:(\w++) as )?(\w++)", names):
                yield item[2], item[1], source, form, match["type"]
