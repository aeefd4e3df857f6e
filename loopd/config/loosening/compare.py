"""What a change to the folder loosens, in plain words. What cannot be shown to tighten counts."""

from collections.abc import Mapping
from datetime import date

from loopd.config.folder import Config
from loopd.config.loosening import approvers, loops, policy


def loosened(before: Config, after: Config, added: Mapping[str, date]) -> list[str]:
    """`added` has the day, in UTC, on which each loop was added, where that is known."""
    return [
        *approvers.loosened(before.settings, after.settings),
        *policy.loosened(before.policy, after.policy),
        *loops.loosened(before, after, added),
    ]


def slack_moved(before: Config, after: Config) -> str:
    """Says where messages go instead, if those who heard of changes until now will not."""
    old = before.settings.slack
    new = after.settings.slack
    if old is None or new == old:
        return ""
    if new is None:
        return "Slack is switched off. No further message will come here."
    if new.api_url != old.api_url:
        return "Messages now go to another Slack server."
    return f"Messages now go to the channel {new.channel}, and not here."
