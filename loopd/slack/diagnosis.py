"""Would Slack work? For `loopd doctor`. Nothing is posted, and no socket is opened."""

import json
from collections.abc import Callable, Iterable
from functools import partial

from loopd.config.settings import Settings
from loopd.errors import LoopdError
from loopd.slack import people
from loopd.slack.api import APP, BOT, MANIFEST, Declined, Slack, connect, headers


def problems(settings: Settings, loop_channels: Iterable[str | None] = ()) -> list[str]:
    if settings.slack is None:
        return []
    found = _ask(partial(_app_token, settings))
    try:
        slack = connect(settings)
        found += _scopes(slack)
    except LoopdError as error:
        return list(dict.fromkeys([*found, str(error)]))
    channels = [settings.slack.channel, *(each.channel for each in settings.approvers.values())]
    for channel in filter(None, dict.fromkeys([*channels, *loop_channels])):
        found += _ask(partial(_channel, slack, channel), f"Channel {channel}: ")
    for who in dict.fromkeys(who for each in settings.approvers.values() for who in each.who):
        found += _ask(partial(_approver, settings, slack, who), f"Approver {who}: ")
    for domain in settings.approvers:
        found += _ask(partial(_quorum, settings, slack, domain), f"approvers.{domain}: ")
    return found


def _ask(check: Callable[[], str], about: str = "") -> list[str]:
    try:
        fault = check()
    except LoopdError as error:
        fault = str(error)
    return [about + fault] if fault else []


def _app_token(settings: Settings) -> str:
    app = connect(settings, APP)
    app.call("apps_connections_open", app_token=app.token)
    return ""


def _scopes(slack: Slack) -> list[str]:
    granted = headers(slack.call("auth_test")).get("x-oauth-scopes", "").replace(",", " ").split()
    needed = json.loads(MANIFEST.read_text())["oauth_config"]["scopes"]["bot"]
    missing = ", ".join(scope for scope in needed if scope not in granted)
    return [f"{BOT} lacks {missing}. Update the app from {MANIFEST}, and reinstall it."] if missing else []


def _channel(slack: Slack, channel: str) -> str:
    found = slack.call("conversations_info", channel=slack.channel_id(channel))["channel"]
    if found.get("is_archived"):
        raise Declined("is_archived")
    return "" if found.get("is_member") else "loopd is not in it. Type `/invite @loopd` there."


def _approver(settings: Settings, slack: Slack, who: str) -> str:
    if settings.is_group(who):
        return "" if people.members(slack, who) else "The group is empty."
    user = settings.people[who].slack if who in settings.people else who
    fault = people.standing(slack, user) if user else ""
    return fault and f"{user} {fault}, so their clicks do not count."


def _quorum(settings: Settings, slack: Slack, domain: str) -> str:
    """The settings cannot check a quorum that rests on a group."""
    approvers = settings.approvers[domain]
    try:
        listed = [people.members(slack, who) if settings.is_group(who) else [who] for who in approvers.who]
    except Declined:
        return ""  # reported with the group
    count = len({settings.person(slack=user) for users in listed for user in users})
    return f"The quorum is {approvers.quorum}, and it lists {count}." if count < approvers.quorum else ""
