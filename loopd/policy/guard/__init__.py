"""Denies an agent's irreversible commands before they run."""

from loopd.policy.guard.hook import answer

__all__ = ["answer"]
