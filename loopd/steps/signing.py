"""A loop's committer, whose key works and is out of its steps' sight."""

from pathlib import Path

from loopd.config.folder import STATE, Config
from loopd.config.loop import Loop
from loopd.config.schema import path_from
from loopd.errors import Refused
from loopd.git.committer import Committer, require_usable
from loopd.sandbox import toolchain


def committer_for(config: Config, loop: Loop) -> Committer:
    style = loop.commit.over(config.settings.commit)
    if not (style.signing_key and loop.worker and loop.repo):
        return Committer(style.author)
    key = path_from(config.root, style.signing_key).absolute()
    require_usable(key)
    if config.settings.sandbox_for(loop.sandbox).kind == "bubblewrap":
        _require_unseen(key.resolve(), config.root.resolve() / STATE / "work")
    return Committer(style.author, key)


def _require_unseen(key: Path, tree: Path) -> None:
    if any(key.is_relative_to(folder) for folder in toolchain.hidden(tree)):
        return
    for folder in [*toolchain.SYSTEM, *toolchain.visible(tree)]:
        if key.is_relative_to(folder.resolve()):
            cause = f"commit.signing_key {key} is in {folder}, which the sandbox shows."
            raise Refused(f"{cause} Move it, such as to /etc/loopd/credentials.")
