"""The commit that a trial starts from.

It is alone in a repository of its own, so no history shows the agent a later fix or another variant's rules.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from loopd.agents.adapters import is_rule_file
from loopd.config.fixture import PLAIN, File, Fixture, is_hidden
from loopd.git import contents, directory, files
from loopd.git.checkouts import workspace
from loopd.git.command import Git, split
from loopd.git.remote import Remote
from loopd.git.workspace import Workspace
from loopd.steps import setup
from loopd.steps.task import Task

_HEADER = b"commit refs/heads/main\ncommitter loopd <loopd@localhost> 1700000000 +0000\ndata 6\nStart\n"


@dataclass(frozen=True)
class Start:
    git: Git
    commit: str
    blobs: dict[str, tuple[str, str]]
    """Each path's mode and object id."""
    modes: dict[str, str]
    """Of submodules too."""

    @property
    def objects(self) -> Path:
        return self.git.cwd / "objects"

    def read(self, path: str) -> bytes | None:
        if path not in self.blobs:
            return None
        return self.git.raw("cat-file", "blob", self.blobs[path][1])


def build(
    folder: Path,
    fixture: Fixture,
    remote: Remote | None,
    gone: list[str],
    added: dict[str, File],
    *,
    keep_rules: bool = True,
) -> Start:
    """`keep_rules` is about the rule files of the fixture's repository."""
    pinned = fixture.source.commit or ""
    directory.create(folder, pinned)
    git = Git(folder, {"GIT_DIR": str(folder), "GIT_CONFIG_PARAMETERS": "'fastimport.unpackLimit=0'"})
    script = [_HEADER]
    if remote:
        git = git.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{remote.objects}"')
        script.append(f'M 040000 {git("rev-parse", f"{pinned}^{{tree}}")} ""\n'.encode())
        paths = files.paths(git, pinned)
        script += _deleting(filter(is_hidden, paths))
        if not keep_rules:
            script += _deleting(filter(is_rule_file, paths))
    script += [*_adding(fixture.files), *_deleting(gone), *_adding(added)]
    git("fast-import", "--quiet", stdin=b"".join(script))
    if remote:
        git("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index")
    rows = [row.split("\t", 1) for row in split(git.raw("ls-tree", "-r", "-z", "main"))]
    listed = {path: meta.split() for meta, path in rows if " blob " in meta}
    blobs = {path: (mode, blob) for path, (mode, _, blob) in listed.items()}
    commit = (folder / "refs/heads/main").read_text().strip()
    modes = {path: meta.split()[0] for meta, path in rows}
    return Start(git, commit, blobs, modes)


@contextmanager
def fresh_workspace(start: Start, task: Task) -> Iterator[Workspace]:
    """In the folder that is the task's tree."""
    with workspace(task.tree, start.objects, start.commit, keep_folders=True) as space:
        setup.checkout(space, start.commit, replace(task, prompt=""), start.git.cwd / "setups")
        space.know_tracked(start.modes)
        if made := "".join(f"/{path}\n" for path in sorted(space.provided)):
            contents.put(space, {".git/info/exclude": File(PLAIN, os.fsencode(made))})
        yield space


def _adding(added: dict[str, File]) -> Iterator[bytes]:
    for path, (mode, data) in added.items():
        if not is_hidden(path):
            yield b"M %b inline %b\ndata %d\n%b\n" % (mode.encode(), _quoted(path), len(data), data)


def _deleting(paths: Iterable[str]) -> Iterator[bytes]:
    return (b"deleteall\n" if path == "." else b"D %b\n" % _quoted(path) for path in paths)


def _quoted(path: str) -> bytes:
    return b'"%b"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
