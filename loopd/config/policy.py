"""A file in policies/, and all of them as one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from loopd import clock, shipped
from loopd.config import yaml
from loopd.config.domain import Domain
from loopd.config.entry import Entry
from loopd.config.guard_rule import GuardRule
from loopd.config.pattern import Glob
from loopd.config.schema import Day, Many, Model, Name, Text, path_from, validate
from loopd.errors import Problem, choices
from loopd.text import digest, inert


def repo_identity(root: Path, repo: str) -> str:
    """The same for every way to write one repository: by HTTPS or SSH, or by any path from `root`."""
    if re.match(r"[^/]+:", repo) and not repo.startswith("file://"):
        address = re.sub(r"^(?:\w+://)?(?:[^/]*@)?", "", repo)
        return address.replace(":", "/", 1).rstrip("/").removesuffix(".git").lower()
    return str(path_from(root, repo.removeprefix("file://")).resolve())


class Exemption(Model):
    rule: Name
    """A catalogue entry, a domain or a guard rule."""
    paths: Many[Glob] = ["**"]
    repo: Many[Text] = []
    """The repositories in which it holds, by path or URL. Default: all."""
    reason: Text
    owner: Text
    expires: Day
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

    def within(self, root: Path, *repos: str) -> "Policy":
        """As it holds in one repository, which may go by several names."""
        if not any(each.repo for each in self.exceptions):
            return self
        here = {repo_identity(root, repo) for repo in repos if repo}
        exceptions = []
        for each in self.exceptions:
            if not each.repo or any(repo_identity(root, repo) in here for repo in each.repo):
                exceptions.append(each.model_copy(update={"repo": []}))
        return Policy(domains=self.domains, catalogue=self.catalogue, guard=self.guard, exceptions=exceptions)

    def exception_for(self, rule: str, path: str) -> Exemption | None:
        """One that names a repository counts only in the policy that `within` gives."""
        for each in self.exceptions:
            is_in_force = each.rule == rule and each.live and not each.repo
            if is_in_force and each.spec.match_file(inert(path.replace("\n", "\\n"))):
                return each
        return None

    def excepts(self, rule: str, path: str) -> bool:
        return self.exception_for(rule, path) is not None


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
    problems: list[Problem] = []
    for document, part in files:
        problems += _amendments_of_nothing(document, part)
        defined = [("catalogue", name) for name, entry in part.catalogue.items() if not entry.only_amends]
        for section, name in defined + [("guard", name) for name in part.guard]:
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


def _amendments_of_nothing(document: yaml.Document, part: Policy) -> Iterator[Problem]:
    known = built_in().catalogue
    for name, entry in part.catalogue.items():
        if entry.only_amends and name not in known:
            message = f"{name} checks nothing, and is no built-in entry. {choices(name, known)}"
            yield document.problem(("catalogue", name), message)


def _merge(parts: Iterable[Policy]) -> Policy:
    whole = Policy(domains={}, catalogue={}, guard={}, exceptions=[])
    for part in parts:
        for name, domain in part.domains.items():
            whole.domains[name] = whole.domains.get(name, Domain()).plus(domain)
        for name, entry in part.catalogue.items():
            if not entry.only_amends:
                whole.catalogue.setdefault(name, entry)
            elif name in whole.catalogue:
                whole.catalogue[name] = whole.catalogue[name].amended(entry)
        whole.guard.update(part.guard | whole.guard)
        whole.exceptions.extend(part.exceptions)
    return whole
