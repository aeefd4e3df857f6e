"""An entry under `domains:` in a policy file."""

from loopd.config.schema import Many, Model, Text


class Domain(Model):
    """Every field is a list: a team's entry is appended to the built-in one of the same name."""

    paths: Many[Text] = []
    words: Many[Text] = []
