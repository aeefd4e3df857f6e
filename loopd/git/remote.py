"""A user's repository: reading its branches, mirroring it, and pushing to it.

Whatever reaches the remote raises Refused if it says no, and Unavailable if trying again may help.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from loopd.config.schema import path_from
from loopd.errors import LoopdError, Refused
from loopd.git import connection, mirror, named_urls, refusal
from loopd.git.command import Git, GitError, split
from loopd.text import digest

MAX_PACKS = 30
# A push to a local path runs that repository's hooks, so only what signs in and connects is passed on.
_PASSED = ("HOME", "XDG_CONFIG_HOME")
_PASSED_TO_URLS = (
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("http_proxy", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"),
)


@dataclass(frozen=True)
class Remote:
    url: str
    mirror: Path
    """A cache: safe to delete."""
    credentials: Callable[[], Mapping[str, str]] = dict
    """Gives the environment that signs git in. Asked each time, as a token may run out."""
    stop: Event | None = None
    """Once set, a remote that is slow to answer is hung up on."""
    signed_in: Callable[[str], "Remote"] | None = None
    """Gives another repository, with the credentials that are its own."""

    @classmethod
    def at(cls, repo: str, root: Path, mirrors: Path) -> "Remote":
        """`repo` as a loop writes it: a URL, or a path from `root`."""
        is_url = re.match(r"[^/]+:", repo) and not repo.startswith("file://")
        url = repo if is_url else str(path_from(root, repo.removeprefix("file://")).resolve())
        return cls(url, mirrors / digest(url)[:16])

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    @property
    def objects(self) -> Path:
        return self.mirror / "objects"

    @property
    def large_files(self) -> Path:
        return self.mirror / "lfs"

    @property
    def git(self) -> Git:
        """Git, in the mirror."""
        return mirror.git_in(self.mirror)

    def named(self, url: str) -> "Remote":
        """A repository that this one names. It gets none of this one's credentials."""
        url = named_urls.resolve(url, self._origin())
        if self.signed_in:
            remote = self.signed_in(url)
        else:
            remote = Remote.at(url, Path("/"), self.mirror.parent)
        if not url.startswith("https:"):
            return remote
        # No redirect may lead to plain HTTP. The user's `insteadOf` may lead to SSH.
        only = {"GIT_ALLOW_PROTOCOL": "https:ssh"}
        return replace(remote, credentials=lambda: {**remote.credentials(), **only})

    def _origin(self) -> str:
        """A clone on this machine still holds what was written where it came from."""
        if not self.is_local:
            return self.url
        command = ("config", "--get", "remote.origin.url")
        found = self._connected(Git(Path(self.url))).run(*command, allow=(0, 1))[1]
        origin = os.fsdecode(found).strip() or self.url
        return Remote.at(origin, Path(self.url), self.mirror.parent).url

    def _connected(self, git: Git) -> Git:
        names = _PASSED if self.is_local else _PASSED + _PASSED_TO_URLS
        passed = {name: os.environ[name] for name in names if name in os.environ}
        connected = Git(git.cwd, {**git.env, **passed, **self.credentials()}, user_config=True)
        return _with_certificates(connected)

    def _talk(self, git: Git, *args: str) -> connection.Answer:
        return connection.talk(self._connected(git), *args, url=self.url, stop=self.stop)

    def tip(self, branch: str | None) -> tuple[str, str | None]:
        """A branch (by default the repository's own default) and its commit, if it has one."""
        ref = f"refs/heads/{branch}" if branch else "HEAD"
        outside = Git(Path("/"), {"GIT_DIR": os.devnull})
        answer = self._talk(outside, "ls-remote", "--symref", "--", self.url, ref)
        if not answer.succeeded:
            raise refusal.error(answer, self.url, "fetch")
        commit = None
        for row in answer.stdout.splitlines():
            value, _, name = row.partition("\t")
            if name == ref and value.startswith("ref: "):
                branch = branch or value.removeprefix("ref: refs/heads/")
            elif name == ref:
                commit = value
        if not branch:
            raise LoopdError(f"{self.url} has no default branch. Commit to it, or name a branch in the loop.")
        return branch, commit

    def fetch(self, branch: str | None) -> tuple[str, str]:
        """Bring a branch's tip into the mirror. Gives the branch and that commit."""
        branch, commit = self.tip(branch)
        if not commit:
            raise LoopdError(f"{self.url} has no branch named {branch}. Correct `branch` in the loop.")
        ref = f"refs/heads/{digest(branch)[:16]}"
        with mirror.opened(self.mirror, commit):
            file = self.mirror / ref
            if file.is_file() and file.read_bytes().strip() == commit.encode():
                return branch, commit
            self._download(f"+refs/heads/{branch}:{ref}")
            return branch, self.git("rev-parse", "--verify", ref)

    def fetch_into(self, git: Git, ref: str, commit: str) -> bool:
        """Somebody's commit, from `ref` or else by its id. It stays out of the mirror, which steps see."""
        for source in (ref, commit):
            if git.succeeds("rev-list", "--quiet", "--objects", commit, "--not", "--alternate-refs"):
                return True
            flags = ("--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            answer = self._talk(git, "fetch", *flags, "--", self.url, source)
            if not answer.succeeded and source == ref:
                raise refusal.error(answer, self.url, "fetch")
        return answer.succeeded

    def successor(self, branch: str, base: str) -> str:
        """Where work goes now that began at `base`, when `branch` was the default.

        A default that has another history is no new name for a branch that is still there.
        """
        default, _ = self.tip(None)
        if default == branch or not self.tip(branch)[1]:
            return default
        if self.descends(self.fetch(default)[1], base):
            return default
        return branch

    def paths(self, branch: str | None) -> list[str]:
        """The files at a branch's tip."""
        commit = self.fetch(branch)[1]
        return split(self.git.raw("ls-tree", "-rz", "--name-only", commit))

    def fetch_commit(self, commit: str) -> None:
        if self.is_mirrored(commit):
            return
        with mirror.opened(self.mirror, commit):
            try:
                self._download(f"+{commit}:refs/pinned/{commit}")
            except GitError:  # Not every server gives a commit by its id.
                self._download("+refs/heads/*:refs/branches/*", "+refs/tags/*:refs/tags/*")
        if not self.is_mirrored(commit):
            raise Refused(f"{self.url} does not have the commit {commit[:10]}.")

    def fetch_large_files(self, git: Git, commit: str, server: str | None) -> None:
        """The LFS files of a commit in the throwaway `git`. `server` is one that it names."""
        source = self.named(server) if server else self
        url = f"file://{source.url}" if source.is_local else source.url
        key = "lfs.url" if server else "remote.origin.url"
        git("config", key, url)
        # Relative, since git-lfs looks for a local source's files by the same setting.
        git("config", "lfs.storage", "lfs")
        self.large_files.mkdir(exist_ok=True)
        (git.cwd / "lfs").symlink_to(self.large_files.absolute())
        answer = source._talk(git, "lfs", "fetch", "origin", commit)
        if not answer.succeeded:
            raise refusal.error(answer, source.url, "fetch of LFS files")

    def _download(self, *refspecs: str) -> None:
        # Packs, not loose objects: each workspace copies them, and a few large files copy fastest.
        git = self.git.with_env(GIT_CONFIG_PARAMETERS="'fetch.unpackLimit=1'")
        flags = ("--progress", "--update-shallow", "--no-write-fetch-head")
        answer = self._talk(git, "fetch", *flags, "--", self.url, *refspecs)
        if not answer.succeeded:
            mirror.unseal(self.mirror)  # The fault may be on this side.
            raise refusal.error(answer, self.url, "fetch")
        if len(list(self.objects.glob("pack/*.pack"))) > MAX_PACKS:
            self.git("repack", "-a", "-d", "-q", "--keep-unreachable")
        mirror.seal(self.mirror)

    def ensure(self, commit: str, branch: str | None) -> bool:
        """Bring a commit that `branch` had into the mirror. False if it is gone from both."""
        if self.is_mirrored(commit):
            return True
        self.fetch(branch)
        return self.is_mirrored(commit)

    def is_mirrored(self, commit: str) -> bool:
        """Whether a sound mirror holds the commit, with all its files and history."""
        with mirror.opened(self.mirror, commit):
            return self.git.succeeds("rev-list", "--quiet", "--objects", commit, "--not", "--all")

    def has(self, commit: str) -> bool:
        return self.git.holds("cat-file", "-e", commit)

    def descends(self, commit: str, ancestor: str) -> bool:
        if not self.has(ancestor):
            return False
        return commit == ancestor or self.git.holds("merge-base", "--is-ancestor", ancestor, commit)

    def is_checked_out(self, branch: str) -> bool:
        if not self.is_local:
            return False
        listing = self._connected(Git(Path(self.url)))("worktree", "list", "--porcelain")
        return f"branch refs/heads/{branch}" in listing.splitlines()

    def push(self, source: Git, commit: str, branch: str, expect: str = "") -> bool:
        """Move `branch` to `commit`, only from `expect` (empty: only if new). False if it is elsewhere."""
        ref = f"refs/heads/{branch}"
        flags = ("--porcelain", "--no-verify", "--no-follow-tags", f"--force-with-lease={ref}:{expect}")
        answer = self._talk(source, "push", "--progress", *flags, "--", self.url, f"{commit}:{ref}")
        if answer.succeeded:
            return True
        if refusal.branch_moved(answer):
            return False
        raise refusal.error(answer, self.url, "push")

    def delete(self, branch: str, expect: str) -> None:
        """Only if it is at `expect`."""
        if self.tip(branch)[1] == expect:
            with mirror.opened(self.mirror, expect):
                self.push(self.git, "", branch, expect)


def _with_certificates(git: Git) -> Git:
    """Many builds of git ignore SSL_CERT_FILE. Certificates that git itself was given come first."""
    file = git.env.get("SSL_CERT_FILE")
    if not file or "GIT_SSL_CAINFO" in git.env or git.succeeds("config", "--get-regexp", "sslcainfo$"):
        return git
    return git.with_env(GIT_SSL_CAINFO=file)
