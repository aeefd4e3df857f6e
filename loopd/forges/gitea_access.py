"""Who may write to a repository on Gitea, where no one request says.

- `collaborators/NAME/permission` answers only an admin, and says "none" of whoever writes through a team.
- `assignees` answers anyone, and lists every writer, but also the members of a team that only reads.
- A team shows its members only to its members.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from loopd.forges.client import Client, Declined

_MAY_WRITE = ("write", "admin", "owner")


def can_write(client: Client, login: str) -> bool:
    """Someone who cannot be shown to be a writer is none."""
    if all(each["login"] != login for each in client.get("assignees").data):
        return False
    teams = _teams(client)
    if all(map(_writes, teams)):
        return True
    with suppress(Declined):
        if client.get(f"collaborators/{quote(login)}/permission").data["permission"] in _MAY_WRITE:
            return True
    for team in filter(_writes, teams):
        with suppress(Declined):
            client.get(f"/teams/{team['id']}/members/{quote(login)}")
            return True
    return False


def lacks(client: Client) -> list[str]:
    """What loopd needs to know every writer."""
    teams = _teams(client)
    if all(map(_writes, teams)):
        return []
    lacking = []
    if not client.get("").data["permissions"]["admin"]:
        lacking.append("admin access to the repository, to tell writers from readers")
    for team in filter(_writes, teams):
        if team["permission"] not in ("admin", "owner") and not client.may(
            "GET", f"/teams/{team['id']}/members"
        ):
            lacking.append(
                f"a place in the team {team['name']} and the scope read:organization, to see who is in it"
            )
    return lacking


def _teams(client: Client) -> list[Any]:
    try:
        return list(client.get("teams").data)
    except Declined as error:
        if error.status == 405:  # no organisation owns it
            return []
        raise


def _writes(team: Any) -> bool:
    return (team["units_map"] or {}).get("repo.code") in _MAY_WRITE
