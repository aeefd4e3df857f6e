"""Who makes a commit, and the key that signs it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from loopd.errors import Refused
from loopd.git.command import Git
from loopd.text import one_line

MAX_SIGNING_SECONDS = 30


@dataclass(frozen=True)
class Committer:
    author: str = "loopd <loopd@localhost>"
    key: Path | None = None

    def commit(self, git: Git, tree: str, parent: str, message: str) -> str:
        name, _, email = self.author.removesuffix(">").partition(" <")
        git = git.with_env(
            GIT_AUTHOR_NAME=name,
            GIT_AUTHOR_EMAIL=email,
            GIT_COMMITTER_NAME=name,
            GIT_COMMITTER_EMAIL=email,
            **_ssh_agent(),
        )
        command = ["commit-tree", tree]
        if parent:
            command += ["-p", parent]
        if self.key:
            command = ["-c", "gpg.format=ssh", *command, f"--gpg-sign={self.key}"]
        return git(*command, stdin=message.encode())


def require_usable(key: Path) -> None:
    """Signs something, as git will."""
    named = f"commit.signing_key {key}"
    if not os.path.isfile(key):  # noqa: PTH113 (pathlib raises at a closed folder)
        fix = "Put an SSH key there, where loopd's account can read it."
        raise Refused(f"{named} is not a file. {fix}")
    try:
        tried = subprocess.run(
            ["ssh-keygen", "-Y", "sign", "-n", "git", "-f", key],
            input=b"",
            env={"PATH": os.environ.get("PATH", os.defpath), **_ssh_agent()},
            capture_output=True,
            start_new_session=True,  # With no terminal, it cannot ask for a passphrase.
            timeout=MAX_SIGNING_SECONDS,
        )
    except FileNotFoundError:
        raise Refused(f"{named} needs ssh-keygen. Install openssh-client.") from None
    except subprocess.TimeoutExpired:
        fix = "Use a key that signs without a person."
        raise Refused(f"{named} gave no signature in time. {fix}") from None
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        fix = "Use a private SSH key with no passphrase, and mode 600."
        raise Refused(f"{named} cannot sign ({one_line(said)}). {fix}")


def _ssh_agent() -> dict[str, str]:
    """It signs if the key's file is the public half."""
    if socket := os.environ.get("SSH_AUTH_SOCK"):
        return {"SSH_AUTH_SOCK": socket}
    return {}
