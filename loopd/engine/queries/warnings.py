"""Whatever keeps a safeguard or a message from working, beside the errors in files."""

from sqlmodel import Session, col, func, select

from loopd.config.folder import Config
from loopd.git.remote import Remote
from loopd.store import facts
from loopd.store.tables import Approval, Fact, Notice


def warnings(session: Session, config: Config) -> list[str]:
    found = []
    if config.blockers:
        found.append("Nothing runs or lands until the policy and settings are fixed.")
    if config.settings.slack:
        found += _slack(session)
    if dashboard := facts.get(session, "dashboard"):
        found.append(dashboard)
    if config.settings.classifier == "off":
        found.append("The classifier is off, so only the rules look for sensitive changes.")
    short = select(Approval).where(Approval.state == "pending", Approval.shortfall != "")
    for approval in session.exec(short):
        found.append(f"Approval {approval.id} cannot meet its quorum: {approval.shortfall}")
    found += _unread_rules(session, config)
    for each in config.policy.exceptions:
        if not each.live:
            found.append(f"The exception for {each.rule} ({each.owner}) expired on {each.expires}.")
    return found


def _slack(session: Session) -> list[str]:
    found = [f"Slack: {cause}" for cause in facts.get(session, "slack", {}).values() if cause]
    if unsent := session.exec(select(func.count()).select_from(Notice)).one():
        found.append(f"Slack: {unsent:,} not yet delivered.")
    return found


def _unread_rules(session: Session, config: Config) -> list[str]:
    """What the last proofs found, for the agents and repositories that loops still have."""
    found = []
    for fact in session.exec(select(Fact).where(col(Fact.name).startswith("proof:"))):
        _, name, agent, url = fact.name.split(":", 3)
        loop = config.loops.get(name)
        problems = fact.value["problems"].values()
        if not loop or not problems:
            continue
        urls = [Remote.at(repo, config.root, config.root).url for repo in loop.repo]
        if url in urls and any(step.agent == agent for step in loop.agent_steps):
            found += [f"{name}: {problem}" for problem in problems]
    return found
