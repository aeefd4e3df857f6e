"""Git directories that loopd makes for itself."""

from pathlib import Path

# Nothing else outranks a tree's own .gitattributes, which could otherwise rewrite or hide content.
# The empty macro keeps a tree from giving `text` a meaning of its own.
NO_ATTRIBUTES = b"""\
[attr]text
* -text -eol -filter -ident -working-tree-encoding !merge !diff
"""
_CONFIG = """\
[core]
    repositoryformatversion = 1
    bare = {bare}
[extensions]
    objectformat = {format}
[gc]
    auto = 0
[maintenance]
    auto = false
[checkout]
    workers = 0
[user]
    name = loopd
    email = loopd@localhost
"""


def create(
    path: Path,
    like: str,
    *,
    bare: bool = True,
    head: str = "ref: refs/heads/main",
    attributes: bytes = NO_ATTRIBUTES,
) -> None:
    """An empty repository whose object ids are as long as `like`. Quicker than `git init`, and hookless."""
    for folder in ("objects/info", "refs/heads", "info"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    (path / "info/attributes").write_bytes(attributes)
    object_format = "sha256" if len(like) == 64 else "sha1"
    (path / "config").write_text(_CONFIG.format(bare=str(bare).lower(), format=object_format))
    (path / "HEAD").write_text(f"{head}\n")


def empty_tree(like: str) -> str:
    if len(like) == 64:
        return "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
    return "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
