"""What the policy lets through that it did not."""

from collections.abc import Iterator, Mapping
from typing import Any

from loopd.config.domain import Domain
from loopd.config.loosening.lists import missing, named
from loopd.config.policy import Exemption, Policy
from loopd.config.schema import Model
from loopd.text import one_line

_ONLY_EXPLAIN = {"message", "control", "examples", "severity"}
_MORE_CATCH_MORE = {"forbid", "forbid_removing", "require", "patterns", "tags", "identifiers"}
_MORE_CATCH_LESS = {"unless", "tolerate"}
_NONE_MEANS_ALL = {"paths", "statements"}


def loosened(before: Policy, after: Policy) -> Iterator[str]:
    for name, domain in before.domains.items():
        yield from _domain(name, domain, after.domains.get(name))
    yield from _rules("catalogue entry", before.catalogue, after.catalogue)
    yield from _rules("guard rule", before.guard, after.guard)
    for each in after.exceptions:
        if each.live and not any(_covers(old, each) for old in before.exceptions):
            why = one_line(f"{each.owner}: {each.reason}")
            where = named(each.paths)
            if each.repo:
                where += f" of {named(each.repo)}"
            yield f"{each.rule} is not enforced in {where} until {each.expires} ({why})."


def _domain(name: str, old: Domain, new: Domain | None) -> Iterator[str]:
    if new is None:
        yield f"The domain {name} is gone."
        return
    for key, items in old:
        if isinstance(items, list) and (lost := missing(items, getattr(new, key))):
            yield f"The domain {name} no longer has the {key} {named(lost)}."
    if old.description and old.description != new.description:
        meaning = one_line(new.description or "nothing", 400)
        yield f"The classifier is now told this of the domain {name}: {meaning}"


def _rules(kind: str, before: Mapping[str, Model], after: Mapping[str, Model]) -> Iterator[str]:
    for name, old in before.items():
        if name not in after:
            yield f"The {kind} {name} is gone."
            continue
        for key, value in old:
            now = getattr(after[name], key)
            if now != value and not _catches_as_much(key, value, now):
                change = f"its {key} is {_shown(now)}, and was {_shown(value)}"
                yield f"The {kind} {name} may catch less: {change}."


def _catches_as_much(key: str, old: Any, new: Any) -> bool:
    if key in _MORE_CATCH_MORE:
        return not missing(old or [], new or [])
    if key in _MORE_CATCH_LESS:
        return not missing(new, old)
    if key in _NONE_MEANS_ALL:
        return not new or _holds_all(new, old or ["**"])
    return key in _ONLY_EXPLAIN


def _holds_all(wide: list[str], narrow: list[str]) -> bool:
    """Whether a list of globs or patterns surely matches all that another does."""
    if not any(each.startswith("!") for each in wide):
        is_from_every_file = narrow[0].startswith("!")
        added = [each for each in missing(narrow, wide) if not each.startswith("!")]
        return "**" in wide or not (added or is_from_every_file)
    # Where some leave files out, the order matters.
    further = narrow[len(wide) :]
    return narrow[: len(wide)] == wide and all(each.startswith("!") for each in further)


def _shown(value: Any) -> str:
    if not value:
        return "not set"
    return named(value if isinstance(value, list) else [str(value)])


def _covers(old: Exemption, new: Exemption) -> bool:
    apart = {"paths", "repo", "expires", "reason", "owner"}
    if old.model_dump(exclude=apart) != new.model_dump(exclude=apart) or old.expires < new.expires:
        return False
    if old.repo and (not new.repo or missing(new.repo, old.repo)):
        return False
    return not new.paths or _holds_all(old.paths, new.paths)
