"""Real git repositories for tests."""

import os
import subprocess
import textwrap
from pathlib import Path

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


def write(root, files):
    """Write text (dedented) or bytes by relative path; None deletes."""
    for name, content in files.items():
        path = Path(root) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(textwrap.dedent(content))


class Repo:
    def __init__(self, path, files=None):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        with (self.path / ".git/config").open("a") as config:
            config.write("[gc]\nauto = 0\n[maintenance]\nauto = false\n")
        self.commit(files or {"README.md": "A shop.\n"})

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.path, env=GIT_ENV, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, message="Change"):
        write(self.path, files)
        self.git("add", "-A", "-f")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def add_submodule(self, path, url, repo):
        """At the other repository's present commit."""
        for key, value in ("path", path), ("url", url):
            self.git("config", "-f", ".gitmodules", f"submodule.{path}.{key}", value)
        (self.path / path).mkdir(parents=True)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{repo.git('rev-parse', 'HEAD')},{path}")
        self.commit({})

    def branches(self):
        """loopd's branches, with their commits."""
        rows = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads/loopd")
        return dict(row.split() for row in rows.splitlines())
