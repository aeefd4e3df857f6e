"""What people do on a forge. Each back end has a driver with these methods, and one repository.

    pulls()                                    every pull request, as a Seen, oldest first
    review(number, verdict, text, lines, by)   lines are (path, line, text)
    dismiss(number)                            its latest review
    comment(number, text, by)
    push(branch, files, start)                 gives the commit; push("main", ...) moves the base
    set_ci(commit, name, state, log)
    open_pull(branch, title, by)               gives its number
    close(number), reopen(number), merge(number, how)    how is merge or squash, and on Gitea also rebase
    retarget(number, branch), edit_pull(number, title, text)
    protect(branch)                            a merge then needs one approval
    open_issue(title, text, by)                gives its number
    label(number, name, by), unlabel(number, name)
    edit_issue(number, title, text), comment_on_issue(number, text, by), close_issue(number)
    pass_time()                                what happens next has a later time
    settle()                                   what has happened is no longer a recent change

`requests` lists loopd's API requests. `forge` is loopd's own client, to read what it wrote.
"""

import subprocess
from functools import cached_property
from typing import NamedTuple

from loopd.config.settings import Settings
from loopd.forges import hosting
from tests.support.repo import GIT_ENV, Repo

LOOPD = "loopd"
WRITER = "writer"
READER = "reader"


class Seen(NamedTuple):
    number: int
    state: str
    branch: str
    title: str
    body: str
    labels: list
    reviewers: list


class Driver:
    kind = token = api_url = clone_url = None
    git_url = None
    """Where people push."""
    work = None
    """Their clone."""
    keeps_logs = True

    @property
    def settings(self):
        """For `team.settings(**driver.settings)`."""
        return {"forges": {"127.0.0.1": {"kind": self.kind, "api_url": self.api_url}}}

    @property
    def env(self):
        return {hosting.KINDS[self.kind].token_variable: self.token}

    @cached_property
    def forge(self):
        return hosting.require(self.clone_url, Settings(**self.settings))

    def push(self, branch, files, start="main"):
        """A new branch starts from `start`."""
        self.work.git("fetch", "-q", self.git_url, branch if self.tip(branch) else start)
        self.work.git("checkout", "-q", "--detach", "FETCH_HEAD")
        commit = self.work.commit(files)
        self.work.git("push", "-q", self.git_url, f"HEAD:refs/heads/{branch}")
        return commit

    def tip(self, branch):
        return self.work.git("ls-remote", self.git_url, f"refs/heads/{branch}")[:40]

    def branches(self):
        """loopd's branches, with their commits."""
        rows = self.work.git("ls-remote", self.git_url, "refs/heads/loopd/*").splitlines()
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in map(str.split, rows)}


def bare_copy(repo: Repo, path):
    subprocess.run(["git", "clone", "-q", "--bare", repo.path, path], env=GIT_ENV, check=True)
    return path
