"""What loopd remembers about evals."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from loopd.store.columns import json_dict, new_id, now


class Evaluation(SQLModel, table=True):
    """One running of a suite."""

    id: str = Field(default_factory=new_id, primary_key=True)
    suite: str = Field(index=True)
    started: datetime = Field(default_factory=now)
    ended: datetime | None = None
    verdict: str = ""
    report: dict[str, Any] = json_dict()
