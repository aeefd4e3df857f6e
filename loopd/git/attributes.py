"""What a commit's .gitattributes say. Git never reads them from a workspace."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from loopd.git import directory
from loopd.git.command import Git, joined, split

FILE = ".gitattributes"

_RULE = re.compile(rb'\s*("(?:[^"\\]|\\.)*"|\S+)(.*)')
_ENDINGS = {b"eol=lf", b"eol=crlf", b"-eol", b"!eol"}
# As `text=auto`, which leaves alone a binary file, and one that is stored with CRLF.
# Plain `text` would turn an edit of one of its lines into an edit of all.
_TEXT = {
    b"text": b"text=auto",
    b"text=auto": b"text=auto",
    b"crlf": b"text=auto",
    b"crlf=input": b"text=auto",
    b"-text": b"-text",
    b"-crlf": b"-text",
    b"!text": b"!text",
}


def values(git: Git, trees: Collection[str], paths: Collection[str], *names: str) -> dict[str, set[str]]:
    """For each path that has any of these attributes in any of the trees, those, as NAME=VALUE."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    tree_of = {f"{tree}:{folder / FILE}": tree for tree in trees for folder in folders}
    found = defaultdict(set)
    for tree in {tree_of[file] for file in git.sizes(tree_of)}:
        for path, name, value in _checked(git, tree, paths, names):
            if value not in ("unspecified", "unset"):
                found[path].add(f"{name}={value}")
    return dict(found)


def _checked(git: Git, tree: str, paths: Iterable[str], names: Iterable[str]) -> Iterator[tuple[str, ...]]:
    objects = git("rev-parse", "--path-format=absolute", "--git-path", "objects")
    with TemporaryDirectory(prefix="loopd-attributes-") as scratch:
        directory.create(Path(scratch), git("rev-parse", tree), attributes=b"")
        env = {"GIT_DIR": scratch, "GIT_OBJECT_DIRECTORY": objects}
        reader = Git(Path(scratch), env, on_failure=git.on_failure)
        reader("read-tree", tree)
        command = ("check-attr", "--cached", "--stdin", "-z", *names)
        fields = split(reader.raw(*command, stdin=joined(paths)))
    return zip(fields[::3], fields[1::3], fields[2::3], strict=True)


def line_endings(git: Git, commit: str, paths: Iterable[str]) -> bytes:
    """The commit's rules on line endings and no others, for info/attributes.

    `paths` are the commit's files.
    """
    files = [PurePosixPath(path) for path in paths if f"/{path}".endswith(f"/{FILE}")]
    files.sort(key=lambda file: len(file.parts))
    names = git.sizes(f"{commit}:{file}" for file in files)
    macros = {b"binary": [b"-text"]}
    rules = []
    for name, content in zip(names, git.blobs(list(names)), strict=True):
        folder = os.fsencode(name.partition(":")[2].removesuffix(FILE))
        for pattern, words in _rules(content):
            if not pattern.startswith(b"[attr]"):
                rules.append((_from_top(folder, pattern), words))
            elif not folder:
                macros[pattern.removeprefix(b"[attr]")] = _expanded(words, macros)

    # `eol` implies `text`, unless any rule speaks of that. So those rules come last.
    endings = []
    texts = []
    for pattern, words in rules:
        for word in _expanded(words, macros):
            if word in _TEXT:
                texts.append(b"%s %s\n" % (pattern, _TEXT[word]))
            elif word.startswith(b"eol="):
                endings.append(b"%s %s text=auto\n" % (pattern, word))
            else:
                endings.append(b"%s %s\n" % (pattern, word))
    return b"".join(endings + texts)


def _rules(content: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    for line in content.removeprefix(b"\xef\xbb\xbf").splitlines():
        rule = _RULE.match(line)
        if rule and not rule[1].startswith((b"#", b"!")):
            yield rule[1], rule[2].split()


def _expanded(words: list[bytes], macros: dict[bytes, list[bytes]]) -> list[bytes]:
    """Those on line endings, each once, in the order in which they last come."""
    found: list[bytes] = []
    for word in words:
        for each in macros.get(word, [word]):
            if each in _TEXT or each in _ENDINGS:
                found = [*(other for other in found if other != each), each]
    return found


def _from_top(folder: bytes, pattern: bytes) -> bytes:
    """A pattern of `folder`, as the top of the tree would write it: anchored, and quoted."""
    if len(pattern) > 1 and pattern.startswith(b'"') and pattern.endswith(b'"'):
        inner = pattern[1:-1]
    else:
        inner = _c_escaped(pattern)
    if b"/" not in inner.removesuffix(b"/"):
        inner = b"**/" + inner
    literal = re.sub(rb"[\\*?\[]", rb"\\\g<0>", folder)
    return b'"/%s%s"' % (_c_escaped(literal), inner.removeprefix(b"/"))


def _c_escaped(text: bytes) -> bytes:
    return re.sub(rb'[\\"]', rb"\\\g<0>", text)
