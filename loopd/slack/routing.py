"""Which channels hear of what. Always by today's settings, so that correcting a channel frees its backlog."""

from collections.abc import Sequence

from loopd.config.folder import Config
from loopd.engine.gate import quorum


def for_loop(config: Config, loop: str) -> str:
    assert config.settings.slack
    return (config.loops[loop].channel if loop in config.loops else None) or config.settings.slack.channel


def for_approval(config: Config, loop: str, domains: Sequence[str]) -> list[str]:
    """Each domain's approvers must see it, so a domain that names no channel brings in the loop's."""
    needs = quorum.tally(config.settings, domains, [])
    named = [need.approvers and need.approvers.channel for need in needs]
    return list(dict.fromkeys(channel or for_loop(config, loop) for channel in named))


def is_named(config: Config, channel: str) -> bool:
    named = [config.settings.slack, *config.settings.approvers.values(), *config.loops.values()]
    return any(each and each.channel == channel for each in named)
