"""A file in policies/, and all of them as one."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache, cached_property
from typing import Annotated, Any

from pathspec import GitIgnoreSpec
from pydantic import BeforeValidator

from loopd import clock, shipped
from loopd.config import yaml
from loopd.config.domain import Domain
from loopd.config.entry import Entry
from loopd.config.guard_rule import GuardRule
from loopd.config.pattern import Glob
from loopd.config.schema import Many, Model, Name, Text, validate
from loopd.errors import Problem, choices
from loopd.text import digest, inert


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("Write a real date as year-month-day, such as 2027-06-30.") from None


class Exemption(Model):
    rule: Name
    """A catalogue entry, a domain or a guard rule."""
    paths: Many[Glob] = ["**"]
    reason: Text
    owner: Text
    expires: Annotated[date, BeforeValidator(_day)]
    """The last day on which it holds, in UTC."""

    @property
    def live(self) -> bool:
        return clock.now().date() <= self.expires

    @cached_property
    def spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.paths)


class Policy(Model):
    domains: dict[Name, Domain] = {}
    """Adds to a built-in domain, or makes a new one."""
    catalogue: dict[Name, Entry] = {}
    guard: dict[Name, GuardRule] = {}
    exceptions: list[Exemption] = []
    """The one way to narrow a rule or a domain."""

    @cached_property
    def text(self) -> str:
        return self.model_dump_json(exclude_unset=True)

    @cached_property
    def hash(self) -> str:
        return digest(self.text)

    def excepts(self, rule: str, path: str) -> bool:
        mine = (each for each in self.exceptions if each.rule == rule and each.live)
        return any(each.spec.match_file(inert(path.replace("\n", "\\n"))) for each in mine)


@cache
def _shipped() -> list[Policy]:
    paths = sorted(shipped.POLICIES.glob("*.yaml"))
    return [validate(Policy, yaml.parse(path.read_bytes(), str(path))) for path in paths]


@cache
def built_in() -> Policy:
    return _merge(_shipped())


def combine(files: Sequence[tuple[yaml.Document, Policy]]) -> tuple[Policy, list[Problem]]:
    """The built-in policy with a team's files added, and whatever is wrong between the files."""
    files = [pair for pair in files if pair[1] not in _shipped()]  # as in loopd's own checkout
    policy = _merge([built_in(), *(part for _, part in files)])
    names = {*policy.domains, *policy.catalogue, *policy.guard}
    owners = dict.fromkeys([*built_in().catalogue, *built_in().guard], "the built-in policy")
    problems = []
    for document, part in files:
        for section, name in [("catalogue", n) for n in part.catalogue] + [("guard", n) for n in part.guard]:
            if owner := "a domain" if name in policy.domains else owners.get(name):
                message = (
                    f"The name {name} is taken by {owner}. Rename it; to narrow a rule, add an exception."
                )
                problems.append(document.problem((section, name), message))
            owners[name] = document.file
        for index, each in enumerate(part.exceptions):
            if each.rule not in names:
                message = f"No rule or domain is named {each.rule}. {choices(each.rule, names)}"
                problems.append(document.problem(("exceptions", index, "rule"), message))
    return policy, problems


def _merge(parts: Iterable[Policy]) -> Policy:
    whole = Policy(domains={}, catalogue={}, guard={}, exceptions=[])
    for part in parts:
        for name, domain in part.domains.items():
            whole.domains[name] = whole.domains.get(name, Domain()).plus(domain)
        whole.catalogue.update(part.catalogue | whole.catalogue)
        whole.guard.update(part.guard | whole.guard)
        whole.exceptions.extend(part.exceptions)
    return whole
