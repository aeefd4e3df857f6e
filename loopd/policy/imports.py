"""Imports that are only sorted, regrouped, or rid of names that nothing uses."""

import re
from collections.abc import Iterator

from loopd.policy.outline import Side

# Any other import may be there for what it does, such as registering a handler.
_OF_NAMES = re.compile(
    r"^(?:(?:import|use) (?P<package>[\w\\.]{0,300}[\\.])?(?P<name>[A-Z]\w*+);"
    r"|from (?P<module>[\w.]++) import (?P<classes>[A-Z]\w*+(?:, [A-Z]\w*+)*+)"
    r"|import (?:type )?(?P<names>(?:\w++, )?\{[\w\s,]*+\}|\w++) from ['\"](?P<file>[^'\"\n]++)['\"];?)$",
    re.MULTILINE,
)


def only_tidied(new: Side, old: Side) -> bool:
    """Does each name that the new text uses come from where it came from before?"""
    used = set(re.findall(r"\w+", _OF_NAMES.sub("", new.code)))
    after, before = (set(_sources(side)) for side in (new, old))
    return bool(used) and after <= before and not any(name in used for name, _ in before - after)


def lines(side: Side) -> set[int]:
    found, line, last = set[int](), 1, 0
    for match in _OF_NAMES.finditer(side.code):
        line, last = line + side.code.count("\n", last, match.start()), match.start()
        found.update(range(line, line + match[0].count("\n") + 1))
    return found


def _sources(side: Side) -> Iterator[tuple[str, str]]:
    for match in _OF_NAMES.finditer(side.code):
        source = match["package"] or match["module"] or match["file"]
        for item in re.finditer(
            r"(?:(\w++) as )?(\w++)", match["name"] or match["classes"] or match["names"]
        ):
            yield item[2], f"{source} {item[1]}"
