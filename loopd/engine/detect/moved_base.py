"""Whether a branch has moved so that somebody's pull request would land another diff than was judged."""

from dataclasses import dataclass, field

from loopd.engine.detect.approved_edits import edit_of
from loopd.engine.step_runner import StepRunner
from loopd.git.command import split
from loopd.git.diff import changes
from loopd.git.proposal import merged, restore
from loopd.store.tables import Content, Proposal
from loopd.text import scrub


@dataclass
class MovedBase:
    runner: StepRunner
    """Its workspace is on the branch's tip."""
    _changed_since: dict[str, set[str] | None] = field(default_factory=dict)

    def alters(self, judged: Proposal, head: str, head_ref: str) -> bool:
        changed = self._paths_changed_since(judged.base)
        # The pull request may bring back what a forced push removed.
        if changed is None:
            return True
        if changed.isdisjoint(each.path for each in judged.files):
            return False
        return not self._makes_the_same_edits(judged, head, head_ref)

    def _paths_changed_since(self, base: str) -> set[str] | None:
        """None if it has left the branch."""
        space = self.runner.space
        assert self.runner.remote
        if base not in self._changed_since:
            paths = None
            if self.runner.remote.descends(space.base, base):
                flags = ("-r", "-z", "--name-only", "--no-renames")
                listing = space.git.raw("diff-tree", *flags, base, space.base)
                paths = {scrub(path) for path in split(listing)}
            self._changed_since[base] = paths
        return self._changed_since[base]

    def _makes_the_same_edits(self, judged: Proposal, head: str, head_ref: str) -> bool:
        space = self.runner.space
        assert self.runner.remote
        with self.runner.engine.db.read() as session:
            bundle = session.get_one(Content, judged.id).bundle
        with self.runner.claim.waiting_on_remote():
            has_head = self.runner.remote.fetch_into(space.git, head_ref, head)
        today = merged(space, head) if has_head and bundle else None
        if today is None:
            return False
        restore(space, bundle)
        return self._edits(judged.base, judged.commit) == self._edits(space.base, today)

    def _edits(self, base: str, commit: str) -> set[str]:
        return {edit_of(self.runner, each) for each in changes(self.runner.space.git, base, commit)}
