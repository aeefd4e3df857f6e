"""What loopd remembers about its Slack messages."""

from sqlmodel import Field, SQLModel


class SlackMessage(SQLModel, table=True):
    approval_id: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    ts: str | None = None
