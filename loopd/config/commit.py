"""`commit:`, as loopd.yaml and loops both write it."""

from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from loopd.config import prompt
from loopd.config.schema import Model, Text, matching

_VARIABLES = {"title", "finding", "loop", "run"}

Author = Annotated[
    str,
    matching(
        r"[^<>\x00-\x1f]*\w[^<>\x00-\x1f]* <[^<>@\s\x00]+@[^<>@\s\x00]+>",
        "is not an author. Write a name and an address: Shop Bot <bot@example.com>.",
    ),
]
Template = Annotated[Text, AfterValidator(partial(prompt.checked, variables=_VARIABLES))]


class Commit(Model):
    author: Author = "loopd <loopd@localhost>"
    """The author and the committer."""
    message: Template = "{{ title }}"
    """A template over title, finding, loop and run. loopd adds its trailers."""
    sign_off: bool = False
    """Add the author's Signed-off-by."""
    signing_key: Text | None = None
    """The file of an SSH key that signs each commit."""

    def over(self, default: "Commit") -> "Commit":
        """These keys, with those that are left out taken from `default`."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return default.model_copy(update=given)
