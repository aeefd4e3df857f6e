"""Which paths a command deletes, and where they lie."""

import posixpath
import re
from typing import NamedTuple

from loopd.policy.guard.patterns import Arguments
from loopd.policy.shell.programs import found_by, operands

DEVICE = r"/dev/(?:[shv]d|xvd|nvme|mmcblk|r?disk|mapper/|md\d)"
_REMOVERS = {"rm", "rmdir", "unlink", "shred", "srm", "rimraf", "truncate", "wipe"}
_WINDOWS_REMOVERS = {"remove-item", "ri", "del", "erase", "rd", "rmdir", "clear-content"}
DELETERS = {*_REMOVERS, *_WINDOWS_REMOVERS, "find", "fd", "dd", "rsync"}
_TEMPORARY = r"(?:/private)?(?:/tmp|/var/tmp|/dev/shm|/var/folders)/(?!\*$)[^/]+"


def deleted(args: Arguments) -> list[str]:
    words = args.call.argv[1:]
    if args.program in _WINDOWS_REMOVERS:
        paths = operands(words, "(?i)-(?:erroraction|filter|include|exclude)")
        paths = [each for path in paths if not re.fullmatch("/[a-zA-Z]", path) for each in path.split(",")]
        return [] if args.has("-WhatIf|-whatif") else paths or (args.call.stdin or "").split()
    if args.program in _REMOVERS:
        return operands(words, "-[ns]|--size" if args.program in ("shred", "truncate") else "")
    return _deleted_in_passing(args, words)


def _deleted_in_passing(args: Arguments, words: list[str]) -> list[str]:
    match args.program:
        case "find" if "-delete" in words:
            return found_by(words)
        case "fd" if args.has("-x|-X|--exec|--exec-batch") and "rm" in words:
            roots = operands(words[: words.index("rm")], "-[etE]")
            return [f"{root}/FILE" for root in roots if re.match(r"[/~$]|\.\./", root)]
        case "dd":
            return [word[3:] for word in words if word.startswith("of=")]
        case "mv" | "cp" if "/dev/null" in words:
            return operands(words) if args.program == "mv" else operands(words[words.index("/dev/null") :])
        case "rsync" | "tar" if args.has("--remove-source-files|--remove-files") and not args.has("-n"):
            return operands(words)[:-1] if args.program == "rsync" else operands(words, r"-\w*f")
        case "rsync" if args.has("--del|--delete*") and not args.has("-n|--dry-run"):
            target = operands(words, "-e|--(?:exclude|include|filter)(?:-from)?")[-1:]
            return [re.sub(r"^[^/]+:", "~remote/", path) + "/FILE" for path in target]
    return []


def is_recursive(args: Arguments) -> bool:
    return args.program in ("find", "rimraf", "rsync", "rd") or args.has("-r|-R|--r*|-Rec*|-rec*")


class Place(NamedTuple):
    """Paths as the agent sees them. They need not exist here."""

    workspace: str
    cwd: str
    home: str
    is_throwaway: bool = False
    """Whether the workspace is a step's own checkout, which holds nobody else's work."""

    def holds(self, path: str) -> bool:
        return _holds(self.workspace, self.resolve(path))

    def resolve(self, path: str) -> str:
        root, slash, rest = path.partition("/")
        known = {"$PWD": self.cwd, "~": self.home, "$HOME": self.home, "$USERPROFILE": self.home}
        known |= dict.fromkeys(["$TMPDIR", "$TMP", "$TEMP", "$RUNNER_TEMP"], "/tmp")
        known |= dict.fromkeys(["$LOOPD_OUTPUT", "$LOOPD_HANDOFF"], "/tmp/FILE")
        known |= {"$CLAUDE_PROJECT_DIR": self.workspace}
        if root and root not in known:
            return path
        return posixpath.normpath("/" + (known.get(root, "") + slash + rest).lstrip("/"))

    def judge(self, path: str, recursive: bool) -> str | None:
        """The `deletes` of the rule that deleting this path breaks, if any."""
        full = self.resolve(path)
        if full.startswith("$"):
            return "unknown" if recursive or full.endswith("/*") else None
        # A session that starts in the home or root directory has not made all of it a workspace.
        named = path.startswith("$PWD/") or not _holds(self.workspace, self.home)
        if named and _holds(self.workspace, full):
            inner = posixpath.relpath(full, self.workspace)
            whole = recursive and inner in (".", "*", ".*", "**")
            is_history = re.fullmatch(r"\.git(?:/\*|/(?:objects|refs)(?:/\*)?)?", inner)
            return "workspace" if whole or is_history else None
        return None if self.is_scratch(path, full) else "outside"

    def is_scratch(self, path: str, full: str) -> bool:
        """A workspace or a home may itself be under /tmp, and that does not make its neighbours scratch."""
        if re.match("/dev/(?:null|std|fd/|tty|tcp/|udp/)", full):
            return True
        if path.startswith("$PWD") and _holds(self.workspace, self.cwd):
            return False
        folder = re.match(_TEMPORARY, full)
        return bool(folder and not _holds(folder[0], self.workspace) and not _holds(folder[0], self.home))


def _holds(folder: str, path: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")
