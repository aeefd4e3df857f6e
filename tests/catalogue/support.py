"""Secrets are built here at run time, so that the repository holds none."""

import json
import random
import string
import subprocess
from functools import partial

from loopd.config.folder import load_policy
from loopd.git import diff, files
from loopd.git.command import Git
from loopd.policy.catalogue.entries import for_proposals
from loopd.steps.scan import scan_change, scan_tree
from loopd.steps.task import Result
from tests.support.cli import loopd
from tests.support.repo import write


def noise(length, alphabet=string.ascii_letters + string.digits, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


TOKEN = "gh" + "p_" + noise(36)
PASSWORD = noise(9) + "7q"


def key_lines(seed=1):
    body = [noise(length, seed=seed * 10 + row) for row, length in enumerate([64, 64, 64, 22])]
    return ["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"]


class Bench:
    """A repository, and a loopd folder whose rules scan it."""

    def __init__(self, repo, folder):
        self.repo, self.folder, self.git = repo, folder, Git(repo.path)
        self.commands = []
        self.rules()

    def rules(self, exceptions=(), **entries):
        catalogue = {name: {"message": f"Mind {name}.", **entry} for name, entry in entries.items()}
        text = json.dumps({"catalogue": catalogue, "exceptions": exceptions})
        write(self.folder, {"policies/team.yaml": text})
        self.policy = load_policy(self.folder)

    def run(self, command):
        self.commands.append(command)
        done = subprocess.run(["sh", "-c", command], cwd=self.repo.path, capture_output=True, text=True)
        return Result("done", exit_code=done.returncode, stdout=done.stdout, stderr=done.stderr)

    def tree(self, written=None, tags=(), cache=None):
        commit = self.repo.commit(written or {})
        return scan_tree(self.git, commit, for_proposals(self.policy, tags), self.policy, self.run, cache)

    def changes(self, written):
        self.repo.commit(written)
        return files.with_utf16(self.git, diff.changes(self.git, "HEAD^", "HEAD"))

    def change(self, written, tags=()):
        all_paths = partial(files.paths, self.git, "HEAD")
        return scan_change(
            self.changes(written), for_proposals(self.policy, tags), self.policy, self.run, all_paths
        )

    def check(self, *args, cwd=None, **env):
        env = {"XDG_CACHE_HOME": str(self.folder / "cache"), **env}
        return loopd("-C", self.folder, "check", *args, cwd=cwd or self.repo.path, env=env)


def places(scan):
    return [(each.path, each.line) for each in scan.violations]


def exception(rule, paths, expires="2999-01-01"):
    return {"rule": rule, "paths": paths, "reason": "Console tools", "owner": "platform", "expires": expires}
