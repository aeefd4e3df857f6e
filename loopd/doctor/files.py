"""A repository's files, read without leaving it."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from loopd.agents import jsonc
from loopd.agents.adapters import AGENT_FOLDERS
from loopd.errors import LoopdError

MAX_BYTES = 1 << 20
MAX_FILES = 500_000
BROKEN_LINK = "This is a link that is broken, or leaves the repository. Put the file itself here."


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    @cached_property
    def paths(self) -> list[str]:
        """All but those in ignored folders, in dependencies and in other repositories."""
        paths = sorted(islice(self._walk(), MAX_FILES + 1))
        if len(paths) > MAX_FILES:
            raise LoopdError(f"{self.root} holds over {MAX_FILES:,} files. Name one repository with --repo.")
        return paths

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self.paths)) if pattern else []

    def named(self, name: str) -> list[str]:
        """The files of this name, in any folder."""
        return self._by_name.get(name, [])

    def is_installed(self, path: str) -> bool:
        """Whether a path is left to an install or a build, and so not committed."""
        return "node_modules/" in path or self._ignored.match_file(path)

    def globbed(self, globs: list[str]) -> list[str]:
        if not globs:
            return []
        spec = GitIgnoreSpec.from_lines(globs)
        return [path for path in self.paths if spec.match_file(path)]

    def real(self, path: str) -> Path | None:
        """The plain file that a path leads to, if that is inside the repository."""
        with suppress(OSError, ValueError):
            real = Path(os.path.realpath(self.root / path, strict=True))
            if real.is_relative_to(self.root) and real.is_file():
                return real
        return None

    def resolved(self, path: str) -> str:
        """Where a link leads. Any other path stays as it is."""
        real = self.real(path)
        return real.relative_to(self.root).as_posix() if real else path

    def has_bom(self, path: str) -> bool:
        return self.data(path).startswith(codecs.BOM_UTF8)

    def data(self, path: str) -> bytes:
        """A file's first MAX_BYTES; nothing for one that is missing or outside."""
        if not (real := self.real(path)):
            return b""
        with real.open("rb") as file:
            return file.read(MAX_BYTES)

    def text(self, path: str) -> str:
        return self.data(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def json(self, path: str, *, comments: bool = False) -> Any:
        """Raises ValueError. An empty file sets nothing."""
        text = self.text(path)
        if comments:
            text = jsonc.without_comments(text)
        try:
            return json.loads(text) if text.strip() else {}
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.paths:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    @cached_property
    def _ignored(self) -> GitIgnoreSpec:
        with suppress(ValueError, re.error):
            return GitIgnoreSpec.from_lines(self.text(".gitignore").splitlines())
        return GitIgnoreSpec.from_lines([])

    def _walk(self) -> Iterator[str]:
        pending = [""]
        while pending:
            folder = pending.pop()
            with suppress(OSError), os.scandir(self.root / folder) as entries:
                for entry in entries:
                    path = folder + entry.name
                    if entry.name in (".git", "node_modules"):
                        continue
                    if not (entry.is_dir(follow_symlinks=False) or self._is_shared_folder(path, entry)):
                        yield path
                    elif not os.path.lexists(f"{entry.path}/.git") and (
                        re.match(AGENT_FOLDERS, path) or not self._ignored.match_file(f"{path}/")
                    ):
                        pending.append(f"{path}/")

    def _is_shared_folder(self, path: str, entry: os.DirEntry[str]) -> bool:
        """Teams link one agent's folder to another's. No other link is walked."""
        if not entry.is_symlink() or not re.fullmatch(
            rf"{AGENT_FOLDERS}(/(rules|hooks|skills(/[^/]+)?))?", path
        ):
            return False
        real = Path(os.path.realpath(entry))
        return self.root in real.parents and real.is_dir()
