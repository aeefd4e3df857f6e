"""The parts of the host that bubblewrap shows: the system, and what the programs on the PATH need."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from loopd.sandbox.host import search_path

SYSTEM = [Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store")]
_ETC = """alternatives ld.so.* localtime os-release debian_version nsswitch.conf hosts resolv.conf protocols
    services mime.types fonts java* python3* ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust
    ca-certificates crypto-policies"""
# What an installation keeps beside its bin folder. The rest may be private, as ~/.cargo/credentials.toml is.
_BESIDE = "bin lib lib64 libexec include share pyvenv.cfg version versions installs plugins"
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")


def visible(tree: Path) -> list[Path]:
    """Outermost paths only, and none that holds a home folder, a loopd folder or the tree."""
    folders = tuple((Path(name), _changed(name)) for name in search_path().split(os.pathsep) if name)
    private = {tree, Path("/tmp"), Path(tempfile.gettempdir())}
    private.update(*(path.parents for path in list(private)))
    tools = _tools(folders) - private
    return [*_etc(), *sorted(path for path in tools if tools.isdisjoint(path.parents))]


def hidden(tree: Path) -> list[Path]:
    """Private folders that lie within the system's own."""
    private = [Path.home(), *(folder for folder in tree.parents if _is_loopd_folder(folder))]
    return [path for path in private if _within(path, SYSTEM) and path not in SYSTEM and path.is_dir()]


@cache
def _etc() -> list[Path]:
    return [path for pattern in _ETC.split() for path in Path("/etc").glob(pattern)]


def _changed(folder: str) -> int:
    try:
        return Path(folder).stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=4)
def _tools(folders: tuple[tuple[Path, int], ...]) -> set[Path]:
    found: set[Path] = set()
    seen: set[Path] = set()
    queue = [folder for folder, changed in folders if changed]
    while queue:
        if (path := queue.pop()) not in seen:
            seen.add(path)
            with suppress(OSError):
                found.update(part for part in _installation(path) if part.exists() and not _is_private(part))
                queue.extend(_linked_from(path))
    return {path for path in found if not _within(path, SYSTEM)}


def _installation(path: Path) -> Iterator[Path]:
    yield path
    yield from (folder for folder in path.parents if folder.name == "node_modules")
    root = path.parent
    if path.name not in _PROGRAM_FOLDERS or len(root.parts) < 3 or _is_private(root):
        return
    if root.parent == Path("/opt"):
        yield root
    yield from (root / name for name in _BESIDE.split() if (root.name, name) != (".local", "share"))


def _linked_from(path: Path) -> Iterator[Path]:
    """Where a link leads, or the links in a folder do: to a folder of programs, or else to the one file."""
    if _is_private(path):
        return
    for link in filter(Path.is_symlink, path.iterdir() if path.is_dir() else [path]):
        for target in {Path(os.path.normpath(link.parent / link.readlink())), Path(os.path.realpath(link))}:
            if not _within(target, SYSTEM) and target.is_file() and os.access(target, os.X_OK):
                yield target.parent if target.parent.name in _PROGRAM_FOLDERS else target


def _is_private(path: Path) -> bool:
    real = Path(os.path.realpath(path))
    is_home = Path.home().resolve().is_relative_to(real) or Path("/home") in (real, real.parent)
    return is_home or path.is_relative_to("/etc") or ".loopd" in real.parts or _is_loopd_folder(real)


def _is_loopd_folder(path: Path) -> bool:
    return any(os.path.lexists(path / name) for name in (".loopd", "loopd.yaml"))


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
