import subprocess
from contextlib import ExitStack

import pytest

from loopd.git import proposal
from loopd.git.checkouts import workspace_on
from loopd.git.diff import changes
from loopd.git.remote import Remote
from tests.support.repo import GIT_ENV


@pytest.fixture
def remote(tmp_path, shop):
    return Remote.at("shop", tmp_path, tmp_path / "mirrors")


@pytest.fixture
def worked(tmp_path, remote):
    """Run a script in a fresh checkout. Gives the workspace, the proposal, and its changes by path."""
    with ExitStack() as stack:

        def work(script):
            base = remote.fetch(None)[1]
            space = stack.enter_context(workspace_on(tmp_path / "work", remote, base))
            space.checkout(base)
            subprocess.run(
                ["sh", "-ec", script], cwd=space.tree, env=GIT_ENV, check=True, capture_output=True
            )
            commit = proposal.build(space, "Change").commit
            return space, commit, {each.path: each for each in changes(space.git, base, commit)}

        yield work
