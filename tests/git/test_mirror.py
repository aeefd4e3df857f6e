import os
import shutil

import pytest

from loopd.errors import Unavailable
from loopd.git import mirror, proposal
from loopd.git.checkouts import workspace


def check_out(remote, commit, tmp_path):
    with workspace(tmp_path / "work", remote.objects, commit) as space:
        space.checkout(commit)
        return (space.tree / "README.md").read_text()


@pytest.mark.parametrize(
    ("pattern", "data"),
    [
        ("refs/heads/*", b""),
        ("refs/heads/*", b"\xff\0 junk"),
        ("refs/heads/*", b"1" * 40 + b"\n"),
        ("HEAD", b""),
        ("config", b"[core"),
        ("packed-refs", b"junk"),
        ("shallow", b"junk"),
        ("objects/pack/*.pack", b"PACK"),
        ("objects/pack/*.idx", b""),
        ("objects/pack/*.pack", None),
        ("objects", None),
        ("refs", b"a file"),
        ("objects", b"a file"),
    ],
)
@pytest.mark.parametrize("use", ["fetch", "ensure"])
def test_a_damaged_mirror_heals_at_its_next_use(remote, shop, tmp_path, pattern, data, use):
    commit = remote.fetch(None)[1]
    path = next(remote.mirror.glob(pattern), remote.mirror / pattern)
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if data is not None:
        path.write_bytes(data)
    if use == "fetch":
        assert remote.fetch(None)[1] == commit
    else:
        remote.ensure(commit, None)
    assert check_out(remote, commit, tmp_path) == "A shop.\n"


def test_damage_that_leaves_no_trace_heals_once_git_has_met_it(remote, tmp_path):
    commit = remote.fetch(None)[1]
    (pack,) = remote.objects.glob("pack/*.pack")
    pack.chmod(0o644)
    with pack.open("r+b") as file:
        file.seek(-40, os.SEEK_END)
        file.write(bytes(20))
    pack.chmod(0o444)
    with pytest.raises(Unavailable):
        check_out(remote, commit, tmp_path)
    assert check_out(remote, remote.fetch(None)[1], tmp_path) == "A shop.\n"


def test_a_bad_ref_costs_no_objects_and_ordinary_use_costs_no_check(remote, tmp_path):
    commit = remote.fetch(None)[1]
    with workspace(tmp_path / "work", remote.objects, commit) as space:
        space.checkout(commit)
        shutil.copy(space.tree / "README.md", space.tree / "copy.md")
        proposal.build(space, "Copy")
    assert mirror.is_sealed(remote.mirror)
    next(remote.mirror.glob("refs/heads/*")).write_text("")
    assert remote.is_mirrored(commit)
