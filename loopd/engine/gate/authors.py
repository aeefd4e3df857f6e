"""The author of a pull request never approves it."""

from loopd.config.settings import Settings
from loopd.store.tables import Run


def refusal(settings: Settings, run: Run, person: str) -> str | None:
    """Why this person's approval cannot count. Where they might be the author, it does not."""
    if not run.their_head:
        return None
    authors = {login.casefold() for login in run.data["authors"]}
    logins = {name: each.forge.casefold() for name, each in settings.people.items() if each.forge}
    if logins.get(person) in authors:
        return f"{person} opened this pull request, so somebody else must approve it."
    strangers = sorted(authors - set(logins.values()))
    # With no approvers there is only the folder's owner, who could change any of this.
    if strangers and person not in logins and settings.approvers:
        return (
            f"loopd cannot tell that {person} is not {strangers[0]}, who opened this pull request. "
            "Give one of them a `forge` login under `people` in loopd.yaml."
        )
    return None
