"""Who someone is. Slack is asked each time: a remembered answer would let a removed member count."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from loopd.config.settings import Settings
from loopd.engine.gate import quorum, recounting
from loopd.engine.gate.quorum import Voter
from loopd.engine.state.jobs import Claim
from loopd.errors import Refused
from loopd.slack.api import Declined, Slack, connect


@dataclass
class Directory:
    """For one decision or one recount, in which each question is put to Slack once."""

    settings: Settings
    _active: dict[str, bool] = field(default_factory=dict)
    _members: dict[str, list[str]] = field(default_factory=dict)

    def is_active(self, user: str) -> bool:
        if user not in self._active:
            self._active[user] = not standing(connect(self.settings), user)
        return self._active[user]

    def members(self, group: str) -> list[str]:
        if group not in self._members:
            self._members[group] = _members_if_any(connect(self.settings), group)
        return self._members[group]


def recount_job(claim: Claim) -> None:
    recounting.recount_all(claim, Directory(claim.engine.config().settings))


def voter(settings: Settings, user: str, domains: Iterable[str] | None) -> Voter:
    """A full member of the workspace, with the groups that matter for these domains. Raises Refused."""
    slack = connect(settings)
    # First, so that a guest's clicks cannot use up the few group lookups that Slack allows.
    if standing(slack, user):
        raise Refused("Only full members of this workspace can use loopd.")
    wanted = [] if domains is None else _groups(settings, user, list(domains))
    return Voter(slack=user, groups=[group for group in wanted if user in _members_if_any(slack, group)])


def standing(slack: Slack, user: str) -> str:
    """Why this account does not count, or nothing."""
    try:
        found = slack.call("users_info", user=user)["user"] or {}
    except Declined as error:
        if error.code in ("user_not_found", "user_not_visible"):
            return "is not a known member"
        raise
    teams = [found.get("team_id"), *(found.get("enterprise_user") or {}).get("teams", [])]
    faults = {
        "is deactivated": found.get("deleted"),
        "is a bot": found.get("is_bot") or found.get("is_app_user") or user == "USLACKBOT",
        "is a guest": found.get("is_restricted") or found.get("is_ultra_restricted"),
        "belongs to another workspace": found.get("is_stranger") or slack.me["team_id"] not in teams,
    }
    return next((fault for fault, true in faults.items() if true), "")


def members(slack: Slack, group: str) -> list[str]:
    return list(slack.call("usergroups_users_list", usergroup=group)["users"] or [])


def _groups(settings: Settings, user: str, domains: list[str]) -> list[str]:
    """Where someone is listed by name, no group is asked about, and none can hold them up."""
    unmet = [
        need.approvers
        for need in quorum.tally(settings, domains, [])
        if need.approvers and not quorum.may_decide(settings, [need.domain], Voter(slack=user))
    ]
    return sorted({who for approvers in unmet for who in approvers.who if settings.is_group(who)})


def _members_if_any(slack: Slack, group: str) -> list[str]:
    try:
        return members(slack, group)
    except Declined as error:
        if error.code == "no_such_subteam":
            return []
        raise
