"""The forge as people use it: their clone, their pushes, and what they can see."""

import json
import re
import subprocess
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from benchmarks.month import shop
from benchmarks.month.record import LOOPD, Comment, Landing, Pull, Push, Status
from tests.support.forges.gitea import Gitea
from tests.support.repo import GIT_ENV, Repo, write

_REF_UPDATE = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) refs/heads/([^\0]+)\0")
_NO_COMMIT = "0" * 40


class Ask(NamedTuple):
    """A person wants something of loopd on a pull request."""

    number: int
    person: str
    at: datetime


class Forge(Gitea):
    def __init__(self, server, folder, files, people, record, now):
        self.record = record
        self.now = now
        self.work = Repo(folder, files)
        self.git("commit", "-q", "--amend", "--reset-author", "-m", "Open the shop", days_ago=90)
        super().__init__(server, self.work)
        for login in people:
            server.token_of(login)
            self.api("PUT", f"collaborators/{login}", permission="write")
        # Its repository is read in place, which is far quicker than fetching.
        self.name = self.path.removeprefix("/repos/")
        self.bare = server.home / f"data/gitea-repositories/{self.name}.git"
        write(folder, {".git/objects/info/alternates": f"{self.bare}/objects\n"})
        self.known = {}
        """Each pull request as it was last seen, by number."""
        self.asked = []
        self.closed_by_person = {}
        self.ci = {}
        """By commit."""
        self.gate = defaultdict(str)
        self._read_on_main = {self.tip("main")}

    def git(self, *args, by="team", days_ago=0, check=True):
        moment = f"@{int(self.now().timestamp()) - days_ago * 86400} +0000"
        env = GIT_ENV | {"FILTER_BRANCH_SQUELCH_WARNING": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": by, f"GIT_{role}_EMAIL": f"{by}@example.com"}
            env[f"GIT_{role}_DATE"] = moment
        done = subprocess.run(["git", *args], cwd=self.work.path, env=env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return None if done.returncode else done.stdout.strip()

    def tip(self, branch):
        return self.git("--git-dir", self.bare, "rev-parse", "--verify", f"refs/heads/{branch}", check=False)

    def read(self, path, commit=None):
        text = self.git("show", f"{commit or self.tip('main')}:{path}", check=False)
        return f"{text}\n" if text else ""

    def diff(self, head):
        return self.git("diff", f"{self.tip('main')}...{head}")

    def commit(self, by, branch, files, message):
        """A new branch starts from main."""
        self.git("checkout", "-q", "-f", "--detach", self.tip(branch) or self.tip("main"))
        write(self.work.path, files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message, by=by)
        self.send(by, branch)

    def send(self, by, branch, *options):
        url = self.clone_url.replace("//", f"//{by}:{self.server.token_of(by)}@")
        self.git("push", "-q", *options, url, f"HEAD:refs/heads/{branch}")

    def conflicts(self, head):
        return self.git("merge-tree", "--write-tree", self.tip("main"), head, check=False) is None

    def note_write(self, path, body):
        """For the relay: loopd has written to the forge."""
        if path.endswith("git-receive-pack"):
            for old, new, branch in _REF_UPDATE.findall(body):
                self._note_push(branch.decode(), old.decode(), new.decode().replace(_NO_COMMIT, ""))
        elif status := re.search(r"/statuses/(\w+)$", path):
            said = json.loads(body)
            self.gate[status[1]] = said["state"]
            words = f"{said['state']}: {said['description']}"
            self.record.statuses.append(Status(self.now(), status[1], words))
        elif place := re.search(r"/(?:issues|pulls)/(\d+)/(?:comments|reviews)$", path):
            said = json.loads(body)
            for each in said.get("comments", [said]):
                thread = f"{each['path']}:{each.get('new_position')}" if "path" in each else ""
                self.record.comments.append(Comment(int(place[1]), self.now(), each["body"], thread))

    def _note_push(self, branch, old, new):
        dropped = []
        if old != _NO_COMMIT:
            still_held = [self.tip("main"), *self._read_on_main, *filter(None, [new])]
            for row in self.git("log", "--format=%an %h", old, "--not", *still_held).splitlines():
                if not row.startswith(f"{LOOPD} "):
                    dropped.append(row)
        self.record.pushes.append(Push(self.now(), branch, new, tuple(dropped)))

    def look_at_pulls(self):
        listed = {each["number"]: each for each in self.api("GET", "pulls?state=open&limit=50")}
        for number, pull in self.known.items():
            if pull.state == "open" and number not in listed:
                listed[number] = self.api("GET", f"pulls/{number}")
        for number, data in sorted(listed.items()):
            self.known[number] = self._pull(data)
        return tuple(self.known.values())

    def _pull(self, data):
        number = data["number"]
        branch = data["head"]["label"]
        is_open = data["state"] == "open"
        head = self.tip(branch) if is_open else data["head"]["sha"]
        pull = Pull(number, data["user"]["login"], data["title"], branch, head)
        if not is_open:
            state = "merged" if data["merged"] else "closed"
            return replace(pull, state=state, closed_by_person=self.closed_by_person.get(number))
        pull = replace(pull, ci=self.ci.get(head, ""), gate=self.gate[head], conflicts=self.conflicts(head))
        if pull.author != LOOPD:
            return pull
        self.record.diffs[number] = self.diff(head)
        pushes = [each for each in self.record.pushes if each.branch == branch]
        comments = [each for each in self.record.comments if each.number == number]
        last_sign_of_life = max(each.at for each in pushes + comments)
        return replace(
            pull,
            is_taken_over=head not in [each.commit for each in pushes],
            is_owed_an_answer=any(
                each.number == number and each.at > last_sign_of_life for each in self.asked
            ),
            has_last_word=any(each.at > pushes[-1].at for each in comments[-1:] if head not in each.text),
        )

    def note_landings(self):
        """The sensitive lines that each new commit on main's own line has added."""
        new = self.git(
            "rev-list", "--first-parent", "--reverse", self.tip("main"), "--not", *self._read_on_main
        )
        for commit in new.split():
            self._read_on_main.add(commit)
            for path in self.git("diff", "--name-only", f"{commit}^", commit).split():
                if domain := shop.domain_of(path):
                    self._note_landing(commit, path, domain)

    def _note_landing(self, commit, path, domain):
        lines = tuple(re.findall(r"(?m)^\+(?!\+\+)(.+)", self.git("diff", f"{commit}^", commit, "--", path)))
        for landing in self.record.landings:
            if landing.lines == lines:
                landing.commits.append(commit)
                return
        author = self.git("log", "--reverse", "--format=%an", commit, "--", path).split()[0]
        self.record.landings.append(Landing(self.now(), domain, author, lines, [commit]))
