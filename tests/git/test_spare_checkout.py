"""A large checkout is left for the next job. Nothing that a step did may be left with it."""

import os
import subprocess
from pathlib import Path

import pytest

from loopd.git import checkouts, proposal, workspace
from tests.support.repo import GIT_ENV

MEDDLING = [
    "echo evil > README.md",
    "cp -p README.md ../was; printf 'A evil.\\n' > README.md; touch -r ../was README.md",
    "mkdir -p new/deep; echo evil > new/deep/file; echo evil > shop/ignored.log",
    "chmod 777 README.md shop .",
    "mv a x; mv b a; mv x b",
    "rm -r shop; ln -s /etc shop",
    "rm README.md",
    "echo evil > a/file; git commit -qam evil; git config alias.evil status; touch .git/evil",
    "chmod +w .git/objects/pack/*; for each in .git/objects/pack/*; do echo evil >> $each; done",
    "mv .git/objects ../objects; ln -s ../../objects .git/objects",
    "rm -rf .git",
]


@pytest.fixture
def job(tmp_path, shop, remote, monkeypatch):
    monkeypatch.setattr(workspace, "KEPT_FROM_FILES", 1)
    shop.commit({"a/file": "a\n", "b/file": "b\n", "still.txt": "", ".gitignore": "*.log\n"})
    return lambda: checkouts.workspace_on(tmp_path / "work", remote, remote.fetch(None)[1])


def contents(folder):
    """The index and the time of day aside."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        if path.name != "index":
            found[path] = path.lstat().st_mode, path.is_file() and path.read_bytes()
    return found


def inodes(space):
    kept = [space.tree / "still.txt", *space.tree.glob(".git/objects/pack/*.pack")]
    return [(path.stat().st_ino, path.stat().st_ctime_ns) for path in kept]


@pytest.mark.parametrize("script", MEDDLING)
def test_the_next_job_finds_nothing_of_the_last(job, script):
    with job() as space:
        space.checkout(space.base)
        fresh = contents(space.tree)
        subprocess.run(["sh", "-ec", script], cwd=space.tree, env=GIT_ENV, check=True)
        space.checkout(proposal.build(space, "Change").commit)
        subprocess.run(["sh", "-c", script], cwd=space.tree, env=GIT_ENV, capture_output=True)
    assert sorted(path.name for path in space.root.iterdir()) == ["git", "spare.json", "tree"]
    assert contents(space.tree) == fresh
    with job() as space:
        space.checkout(space.base)
        assert contents(space.tree) == fresh


def test_only_what_differs_is_written(job, shop):
    for _ in range(2):
        with job() as space:
            space.checkout(space.base)
    before = inodes(space)
    with job():
        pass
    shop.git("rm", "-q", "a/file")
    shop.commit({"README.md": "New.\n"})
    with job() as space:
        space.checkout(space.base)
        assert set(before) < set(inodes(space))
        assert ((space.tree / "README.md").read_text(), (space.tree / "a").exists()) == ("New.\n", False)


def test_new_line_endings_reach_files_that_did_not_change(job, shop):
    with job() as space:
        space.checkout(space.base)
    shop.commit({".gitattributes": "README.md text eol=crlf\n"})
    with job() as space:
        space.checkout(space.base)
        assert (space.tree / "README.md").read_bytes() == b"A shop.\r\n"


def test_what_a_crash_left_is_not_taken_for_clean(job):
    with job() as space:
        space.checkout(space.base)
    (space.root / "spare.json").unlink()
    (space.tree / "evil").touch()
    with job() as space:
        space.checkout(space.base)
        assert not (space.tree / "evil").exists()


def test_no_folder_keeps_an_extended_attribute(job):
    with job() as space:
        space.checkout(space.base)
        folders = [space.tree / name for name in (".", "a", ".git", ".git/objects/pack")]
        try:
            for folder in folders:
                os.setxattr(folder, "user.note", b"evil")
        except OSError:
            pytest.skip("This file system has no extended attributes.")
    assert [folder for folder in folders if "user.note" in os.listxattr(folder)] == []


def test_only_the_latest_checkouts_are_kept(job, monkeypatch):
    monkeypatch.setattr(checkouts, "MAX_SPARES", 1)
    with job() as last:
        with job() as first:
            first.checkout(first.base)
        last.checkout(last.base)
    assert (first.tree.exists(), last.tree.exists()) == (False, True)


def test_a_checkout_that_was_half_cleared_is_not_taken_for_whole(job, monkeypatch):
    with job() as space:
        space.checkout(space.base)
    remove = checkouts.tree.remove

    def die_in_the_tree(path):
        if path == space.tree:
            remove(path / "a")
            raise KeyboardInterrupt
        remove(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "iterdir", lambda folder: iter([space.tree]))
        patch.setattr(checkouts.tree, "remove", die_in_the_tree)
        checkouts.clear_abandoned(space.root.parent)
    with job() as space:
        space.checkout(space.base)
        assert (space.tree / "a/file").exists()
