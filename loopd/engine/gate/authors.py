"""Who is behind a run: the authors of its pull request, or whoever asked for it.

Where loopd cannot tell that a person is somebody else, it takes them for the same.
"""

from collections.abc import Sequence

from loopd.config.settings import Settings
from loopd.engine.writers import Writer
from loopd.store.tables import Run


def as_author(settings: Settings, run: Run, person: str) -> str | None:
    """Why this person's approval of somebody's pull request never counts."""
    if not run.their_head:
        return None
    logins = run.data["authors"]
    if any(settings.person(forge=login) == person for login in logins):
        return f"{person} opened this pull request, so somebody else must approve it."
    # With no approvers there is only the folder's owner, who could change any of this.
    if not settings.approvers:
        return None
    if any(Writer(**each).is_person(settings, person) for each in run.data.get("writers", [])):
        return f"{person} wrote some of what needs approval here, so somebody else must approve it."
    return _as_alias(settings, person, logins, "opened this pull request")


def as_asker(settings: Settings, run: Run, person: str) -> str | None:
    """Why this person's approval does not count where it must be independent."""
    labellers = []
    for asker in run.asked_by:
        login = asker.partition("login:")[2]
        forge = asker.partition("forge:")[2]
        # The account that asked may have been given a name since.
        if person in (asker, settings.person(slack=asker, login=login, forge=forge)):
            return f"{person} asked for this run, so somebody else must approve it."
        if forge:
            labellers.append(forge)
    return _as_alias(settings, person, labellers, "labelled this issue")


def _as_alias(settings: Settings, person: str, logins: Sequence[str], deed: str) -> str | None:
    if person in settings.people and settings.people[person].forge:
        return None
    for login in logins:
        if settings.person(forge=login) not in settings.people:
            return (
                f"loopd cannot tell that {person} is not {login}, who {deed}. "
                "Give one of them a `forge` login under `people` in loopd.yaml."
            )
    return None
