"""Who may decide who could not, and where fewer must."""

from collections.abc import Iterator

from loopd.config.settings import Approvers, Settings


def loosened(before: Settings, after: Settings) -> Iterator[str]:
    for domain in dict.fromkeys([*before.approvers, *after.approvers]):
        old = before.approvers_for(domain)
        new = after.approvers_for(domain)
        if old is None:
            continue
        what = f"changes to {domain}"
        if domain == "default":
            what = "changes that have no approvers of their own"
        if new is None:
            yield f"Whoever owns .loopd/ now approves {what}, alone."
            continue
        if new.quorum < old.quorum:
            yield f"The quorum for {what} is now {new.quorum}. It was {old.quorum}."
        if old.independent and not new.independent:
            yield f"Whoever asked for a run may now approve its {what}."
        known = _accounts(before, old)
        for account, words in _accounts(after, new).items():
            if account not in known:
                yield f"{words} may now approve {what}."
    if before.approvers:
        yield from _people(before, after)
        yield from _authors(before, after)


def _accounts(settings: Settings, approvers: Approvers) -> dict[tuple[str, str], str]:
    """By account and not by name, since a name can be given to somebody else."""
    accounts = {}
    for who in approvers.who:
        name = settings.person(slack=who)
        if settings.is_group(who):
            accounts["slack", who] = f"Everyone in the Slack group {who}"
        elif name in settings.people:
            for kind, account in (
                settings.people[name].model_dump(exclude={"forge"}, exclude_none=True).items()
            ):
                accounts[kind, account] = f"{name} ({kind} {account})"
        else:
            accounts["slack", who] = f"The Slack member {who}"
    return accounts


def _people(before: Settings, after: Settings) -> Iterator[str]:
    """A login that is tied to a Slack member votes through their groups. One that is untied votes twice."""
    was_tied_to = {person.login: person.slack for person in before.people.values()}
    has_groups = any(after.is_group(who) for each in after.approvers.values() for who in each.who)
    for person in after.people.values():
        old_member = was_tied_to.get(person.login)
        if not person.login or person.slack == old_member:
            continue
        if old_member:
            yield f"The login {person.login} and the Slack member {old_member} now count as two people."
        if person.slack and has_groups:
            yield f"The login {person.login} now approves through the Slack groups of {person.slack}."


def _authors(before: Settings, after: Settings) -> Iterator[str]:
    for name, person in after.people.items():
        was = before.people[name].forge if name in before.people else None
        if was and person.forge != was:
            yield f"{name} is no longer known as {was} on the forge, and may approve what {was} opens."
