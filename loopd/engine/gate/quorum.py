"""Who may decide an approval, and how many have. Always by today's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from loopd.config.settings import Approvers, Settings
from loopd.engine.gate import authors
from loopd.store.tables import Run, Vote
from loopd.store.words import Choice

DEFAULT = "default"


@dataclass(frozen=True)
class Voter:
    slack: str = ""
    login: str = ""
    groups: list[str] = field(default_factory=list)
    """The Slack user groups that they are in."""
    owner: bool = False


@dataclass(frozen=True)
class Need:
    domain: str
    approvers: Approvers | None
    """None where nobody is listed, and the owner of the state folder decides."""
    approved_by: list[str]

    @property
    def quorum(self) -> int:
        return self.approvers.quorum if self.approvers else 1

    @property
    def met(self) -> bool:
        return len(self.approved_by) >= self.quorum

    def __str__(self) -> str:
        return f"{self.domain} {len(self.approved_by)} of {self.quorum}"


def name(settings: Settings, voter: Voter | Vote) -> str:
    return settings.person(slack=voter.slack, login=voter.login)


def tally(
    settings: Settings, domains: Sequence[str], votes: Sequence[Vote], choice: Choice = "approve"
) -> list[Need]:
    needs = []
    for domain in domains or [DEFAULT]:
        approvers = settings.approvers_for(domain)
        people = []
        for vote in votes:
            if vote.choice == choice and _counts(settings, approvers, vote):
                people.append(name(settings, vote))
        needs.append(Need(domain, approvers, list(dict.fromkeys(people))))
    return needs


def may_decide(settings: Settings, domains: Sequence[str], voter: Voter | Vote) -> bool:
    entries = map(settings.approvers_for, domains or [DEFAULT])
    return any(_is_listed(settings, approvers, voter) for approvers in entries)


def counts_anywhere(settings: Settings, domains: Sequence[str], vote: Vote) -> bool:
    return any(need.approved_by for need in tally(settings, domains, [vote], vote.choice))


def is_barred(settings: Settings, run: Run, approvers: Approvers, person: str) -> bool:
    """Whether their approval would not count, although they are listed."""
    if authors.as_author(settings, run, person):
        return True
    return bool(approvers.independent and authors.as_asker(settings, run, person))


def listed(settings: Settings, domains: Sequence[str]) -> list[str]:
    """The people and groups who may decide, as the settings name them."""
    everyone = []
    for domain in domains or [DEFAULT]:
        if approvers := settings.approvers_for(domain):
            everyone += approvers.who
    return list(dict.fromkeys(everyone))


def still_may(settings: Settings, run: Run, need: Need) -> list[str]:
    """The people and groups whose approval would count, and has not been given."""
    if need.approvers is None:
        return []
    names = []
    for who in need.approvers.who:
        person = settings.person(slack=who)
        if person not in need.approved_by and not is_barred(settings, run, need.approvers, person):
            names.append(person)
    return list(dict.fromkeys(names))


def _counts(settings: Settings, approvers: Approvers | None, vote: Vote) -> bool:
    if approvers and approvers.independent and vote.asked_for_run:
        return False
    return _is_listed(settings, approvers, vote)


def _is_listed(settings: Settings, approvers: Approvers | None, voter: Voter | Vote) -> bool:
    if approvers is None:
        return voter.owner
    names = {settings.person(slack=who) for who in approvers.who}
    return name(settings, voter) in names or not names.isdisjoint(voter.groups)
