"""What a shell script would run, found without running it."""

from loopd.policy.shell.trace import commands

__all__ = ["commands"]
