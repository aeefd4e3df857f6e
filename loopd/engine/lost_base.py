"""Work whose base is gone from both the remote and the mirror, as after a forced push."""

from loopd.change import content_digest
from loopd.git import proposal as commits
from loopd.git.diff import changes
from loopd.git.workspace import Workspace
from loopd.store.tables import Proposal


def moved(space: Workspace, proposal: Proposal | None, bundles: dict[int, bytes]) -> Proposal | None:
    """Move it to the workspace's base, for this job only: it must belong to no session.

    With nothing to merge from, that works only if each file that it touches is as the old base had it.
    """
    if proposal is None:
        return None
    paths = [each.path for each in proposal.files]
    commit = commits.transplant(space, bundles[proposal.id], proposal.commit, paths)
    if commit is None:
        return None
    if content_digest(changes(space.git, space.base, commit), proposal.output) != proposal.digest:
        return None
    proposal.base = space.base
    proposal.commit = commit
    return proposal
