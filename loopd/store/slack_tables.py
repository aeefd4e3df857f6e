"""What loopd remembers about its Slack messages."""

from datetime import datetime

from sqlmodel import Field

from loopd.store.columns import Row


class SlackMessage(Row, table=True):
    subject: str = Field(primary_key=True)
    """An approval's id, or a notice's mark. The message carries it too, so that history can tell."""
    channel: str = Field(primary_key=True)
    """As the settings name it."""
    channel_id: str = ""
    ts: str | None = None
    started: datetime | None = None
    """When a post or an upload began that may have arrived."""
    shown: str = ""
    """A digest of what it says."""
    attached: bool = False
