"""Whether those who voted still count, and whether enough people are left to meet a quorum."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.settings import Approvers, Settings
from loopd.engine.gate import quorum
from loopd.engine.state import jobs, notices, runs
from loopd.store.tables import Approval, Run, Vote

SOON = timedelta(seconds=10)
"""One recount serves a burst of approvals, since Slack allows few group lookups."""

Standings = dict[int, list[str] | None]
"""By vote: those of its groups that the voter is still in, or None if their account no longer counts."""


class Directory(Protocol):
    """Slack's word on people. Each method raises LoopdError if there is no answer."""

    def is_active(self, user: str) -> bool: ...

    def members(self, group: str) -> list[str]: ...


def rests_on_slack(settings: Settings, vote: Vote) -> bool:
    return bool(settings.slack and (vote.slack or vote.groups))


def look_up(settings: Settings, votes: Sequence[Vote], directory: Directory) -> Standings:
    standings: Standings = {}
    for vote in votes:
        if not rests_on_slack(settings, vote):
            continue
        user = vote.slack or _slack_id(settings, quorum.name(settings, vote))
        if user and directory.is_active(user):
            standings[vote.id] = [group for group in vote.groups if user in directory.members(group)]
        else:
            standings[vote.id] = None if vote.slack else []
    return standings


def drop_leavers(
    session: Session, config: Config, run: Run, approval: Approval, standings: Standings
) -> list[str]:
    """Gives a sentence on each vote that lapsed. The audit log keeps the vote."""
    said = []
    for vote_id, groups in standings.items():
        vote = session.get(Vote, vote_id)
        if vote is None or groups == vote.groups:
            continue
        why = "is no longer a full member in Slack"
        if groups is not None:
            why = f"has left {', '.join(each for each in vote.groups if each not in groups)}"
            vote.groups = groups
        if groups is None or not quorum.may_decide(config.settings, approval.domains, vote):
            session.delete(vote)
        runs.record(session, run, "vote.lapsed", approval=approval.id, person=vote.person, why=why)
        said.append(f"{vote.person} {why}, so that vote has lapsed.")
    if said:
        notices.about(session, config, approval)
    return said


def shortfall(settings: Settings, run: Run, approval: Approval, directory: Directory | None) -> str:
    """Why a quorum cannot be met, or nothing. With no directory, everyone who is listed is there."""
    causes = []
    for need in quorum.tally(settings, approval.domains, []):
        if need.approvers is None:
            continue
        able, barred = set(), set()
        for name in _able(settings, need.approvers, directory):
            if quorum.is_barred(settings, run, need.approvers, name):
                barred.add(name)
            else:
                able.add(name)
            if len(able) == need.quorum:
                break
        else:
            causes.append(f"{need.domain} needs {need.quorum}, and only {len(able)} can approve.")
            if barred:
                causes.append(f"It is the work or the request of {', '.join(sorted(barred))}.")
    return " ".join(causes)


def _able(settings: Settings, approvers: Approvers, directory: Directory | None) -> Iterator[str]:
    """Groups come last, so that they are looked up only if they are needed."""
    for who in sorted(approvers.who, key=settings.is_group):
        users = [who]
        if settings.is_group(who):
            users = directory.members(who) if directory else []
        for user in users:
            name = settings.person(slack=user)
            has_login = user == who and name in settings.people and settings.people[name].login
            member = _slack_id(settings, name)
            if has_login or directory is None or (member and directory.is_active(member)):
                yield name


def _slack_id(settings: Settings, name: str) -> str | None:
    return settings.people[name].slack if name in settings.people else name


def note_shortfall(session: Session, config: Config, run: Run, approval: Approval, cause: str) -> None:
    """People hear when it starts. The approval's message and `status` show it for as long as it lasts."""
    if cause == approval.shortfall:
        return
    if not approval.shortfall:
        runs.record(session, run, "quorum.unreachable", approval=approval.id, detail=cause)
        if cause != _last_shortfall(session, run, approval):
            title = f"{run.loop}: approval {approval.id} cannot meet its quorum"
            text = f"{run.title}\n{cause} Change `approvers` in loopd.yaml, or reject it."
            notices.send(session, config, title, text, loop=run.loop, run=run.id)
    approval.shortfall = cause
    notices.about(session, config, approval)


def _last_shortfall(session: Session, run: Run, approval: Approval) -> str | None:
    """Of the finding's approval before this one, as for an earlier push to the same pull request."""
    of_finding = select(Run.id).where(Run.loop == run.loop, Run.finding_id == run.finding_id)
    others = select(Approval.shortfall).where(
        col(Approval.run_id).in_(of_finding), Approval.id != approval.id
    )
    return session.exec(others.order_by(col(Approval.created).desc()).limit(1)).first()


def watch(session: Session, config: Config, approval: Approval) -> None:
    """See whether enough people are left: at once, or by a job if Slack must be asked."""
    if config.settings.slack:
        plan_recount(session, now() + SOON)
        return
    run = session.get_one(Run, approval.run_id)
    note_shortfall(session, config, run, approval, shortfall(config.settings, run, approval, None))


def pending(session: Session) -> Sequence[Approval]:
    return session.exec(select(Approval).where(Approval.state == "pending")).all()


def plan_recount(session: Session, at: datetime) -> None:
    jobs.enqueue(session, "recount", "slack", at=at)
