"""An entry under `guard:` in a policy file."""

from loopd.config.schema import Many, Model, Text


class GuardRule(Model):
    command: Many[Text]
    message: Text
