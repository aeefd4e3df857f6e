"""`apply: {pull-request: ...}` in a loop's file."""

from typing import Annotated, Literal

from pydantic import Field

from loopd.config.schema import Many, Model, Text


class PullRequestOptions(Model):
    labels: Many[Text] = []
    reviewers: Many[Text] = []
    """Names from `people`, logins on the forge, or teams as organisation/team."""
    draft: bool = False
    max_rounds: Annotated[int, Field(ge=0, le=50)] = 5
    """How often loopd answers reviews and red CI before it asks a person whether to go on."""
    merge: Literal["never", "when-green"] = "never"
    bots: Many[Text] = []
    """The bots whose reviews and comments are heard."""


class ApplyPullRequest(Model):
    model_config = Model.model_config | {"serialize_by_alias": True}

    options: PullRequestOptions = Field(alias="pull-request")
