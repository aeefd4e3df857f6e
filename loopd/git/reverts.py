"""Reading what a branch's new commits did, to tell which of them land or undo a known change."""

import re
from collections import Counter
from dataclasses import dataclass

from loopd.git.command import Git

MAX_COMMITS = 1000
MAX_NAMED = 20
_NAMED = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
# A squash may indent the messages that it joins.
_TRAILER = r"(?m)^\s*Loopd-{}: (\S+)"

NetLines = frozenset[tuple[str, int]]
"""How many more times each line is there after a change. No rebase or squash alters it."""


@dataclass(frozen=True)
class Commit:
    id: str
    message: str
    paths: frozenset[str]

    @property
    def runs(self) -> list[str]:
        return re.findall(_TRAILER.format("Run"), self.message)

    @property
    def loops(self) -> list[str]:
        return re.findall(_TRAILER.format("Loop"), self.message)

    @property
    def says_it_reverts(self) -> list[str]:
        return _NAMED.findall(self.message)[:MAX_NAMED]


def new_commits(git: Git, tip: str, seen: list[str]) -> list[Commit]:
    """Oldest first, without merges, whose changes are in their other commits. `seen` may be gone."""
    which = ["--no-merges", "--date-order", "--reverse", f"--max-count={MAX_COMMITS}"]
    return _log(git, *which, tip, *(f"^{each}" for each in seen))


def named(git: Git, commit: str) -> Commit | None:
    found = _log(git, "--max-count=1", "--diff-merges=first-parent", f"{commit}^{{commit}}")
    return found[0] if found else None


def _log(git: Git, *which: str) -> list[Commit]:
    form = ["-z", "--name-only", "--no-renames", "--format=%x00%x00%H%x00%B"]
    printed = git.run("log", "--ignore-missing", *form, *which, "--")[1].decode(errors="replace")
    commits = []
    for found in re.finditer(r"\0\0([0-9a-f]{40,64})\0([^\0]*)\0\n?((?:[^\0]+\0)*)", printed):
        paths = frozenset(found[3].split("\0")[:-1])
        commits.append(Commit(found[1], found[2], paths))
    return commits


def patch(git: Git, commit: str, paths: frozenset[str]) -> str:
    """What a commit does to these paths, against its first parent."""
    form = ["--format=", "--unified=0", "--no-renames", "--no-ext-diff", "--diff-merges=first-parent"]
    literal = git.with_env(GIT_LITERAL_PATHSPECS="1")
    return literal.raw("show", *form, commit, "--", *sorted(paths)).decode(errors="replace")


def net_lines(diff: str) -> NetLines:
    counts: Counter[str] = Counter()
    for file in f"\n{diff}".split("\ndiff --git ")[1:]:
        for line in file.partition("\n@@ ")[2].split("\n")[1:]:
            if line.startswith("+"):
                counts[line[1:]] += 1
            elif line.startswith("-"):
                counts[line[1:]] -= 1
    return frozenset((line, count) for line, count in counts.items() if count)


def undone(lines: NetLines) -> NetLines:
    return frozenset((line, -count) for line, count in lines)
