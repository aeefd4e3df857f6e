"""An entry under `catalogue:` in a policy file."""

from loopd.config.schema import Many, Model, Name, Text


class Entry(Model):
    message: Text
    paths: Many[Text] = []
    forbid: Text | None = None
    ask: Text | None = None
    tags: Many[Name] = []
    control: Many[Text] = []
    """The controls that this entry serves, such as SOC 2 CC8.1."""
