"""Lays out folder.yaml. The shop's commit has the same id everywhere, since the history names it."""

import subprocess
from pathlib import Path

import yaml

from tests.support.repo import GIT_ENV, write

HERE = Path(__file__).parent
DUMP = HERE / "history.sql"
_DATES = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-01T00:00:00Z")


def lay_out(root):
    write(root, yaml.safe_load((HERE / "folder.yaml").read_text()))
    git(root, "init", "-q", "-b", "main", "--object-format=sha1")
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", "Open the shop")


def git(root, *args):
    said = subprocess.check_output(["git", *args], cwd=root / "shop", env=GIT_ENV | _DATES, text=True)
    return said.strip()
