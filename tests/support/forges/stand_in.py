"""A forge in memory, over a real git repository. A subclass gives it one forge's API.

Its clock is loopd's, plus the time that the driver has passed, in whole seconds.
"""

import json
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import RLock, Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from loopd.clock import now
from tests.support.forges.driver import LOOPD, READER, WRITER, Driver, Seen
from tests.support.repo import GIT_ENV

ROBOT = "robot"
"""A bot. Only the stand-ins have one."""
USER_IDS = {LOOPD: 1, WRITER: 2, READER: 3, ROBOT: 4}


class Answer(Exception):
    """Any answer but a plain 200."""

    def __init__(self, status, body, headers=()):
        self.status = status
        self.body = body
        self.headers = dict(headers)


@dataclass
class Topic:
    """An issue or a pull request."""

    number: int
    title: str
    body: str
    by: str
    created: datetime
    updated: datetime
    state: str = "open"
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def of_kind(self, *kinds):
        return [each for each in self.events if each.kind in kinds]


@dataclass
class Pull(Topic):
    branch: str = ""
    base: str = "main"
    head: str = ""
    draft: bool = False
    is_fork: bool = False
    merged_as: str | None = None
    merged_onto: str | None = None
    merged_at: str | None = None
    reviewers: list = field(default_factory=list)


class StandIn(Driver):
    routes = ()
    """Each is a method, a pattern for the path, and the name of the method that answers."""

    def __init__(self, work, git_dir=None):
        self.work = work
        self.git_url = str(git_dir or work.path)
        self.topics = {}
        self.statuses = {}
        self.protected = set()
        self.logins = {f"{login}@example.com": login for login in USER_IDS}
        """By the address in a commit."""
        self.requests = []
        self.forbidden = []
        """Patterns for requests that the token may not make."""
        self.mishaps = []
        """For the next writes: (whether it takes effect, status, headers)."""
        self.excuse = "Trouble"
        self.passed = timedelta()
        self.ids = count(1001)
        self.lock = RLock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.stand_in = self
        self.url = self.api_url = f"http://127.0.0.1:{self.server.server_port}"
        self.clone_url = f"{self.url}/team/shop.git"

    def __enter__(self):
        Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    @property
    def gitconfig(self):
        """Sends loopd's git to the repository."""
        return f'[url "{self.git_url}"]\ninsteadOf = {self.clone_url}\n'

    # What people do

    def pulls(self):
        return [
            Seen(each.number, each.state, each.branch, each.title, each.body, each.labels, each.reviewers)
            for each in self.all(Pull)
        ]

    def review(self, number, verdict, text="", lines=(), by=WRITER):
        with self.lock:
            self.notice_pushes()
            head = self.topics[number].head
            review = self.record(
                number, "review", by, verdict=verdict, text=text, commit=head, dismissed=False
            )
            for path, line, remark in lines:
                self.record(
                    number, "line", by, text=remark, path=path, line=line, review=review.id, parent=None
                )

    def dismiss(self, number):
        review = self.topics[number].of_kind("review")[-1]
        review.dismissed = True
        self.record(number, "dismissal", review.by)

    def comment(self, number, text, by=WRITER):
        return self.record(number, "comment", by, text=text)

    comment_on_issue = comment

    def set_ci(self, commit, name, state, log=""):
        self.set_status(commit, name, state, f"{name} {state}", f"{self.url}/ci/{name}", log)

    def close(self, number):
        self.move(number, "closed")

    close_issue = close

    def reopen(self, number):
        self.move(number, "open")

    def merge(self, number, how="merge", message="Merge"):
        with self.lock:
            self.notice_pushes()
            pull = self.topics[number]
            tree = self.merged_tree(pull)
            assert tree, "It conflicts."
            parents = ["-p", pull.base, "-p", pull.head] if how == "merge" else ["-p", pull.base]
            commit = self.git("commit-tree", tree, *parents, "-m", message).stdout
            pull.merged_as = pull.head if how == "fast-forward-only" else commit.strip()
            pull.merged_onto = self.tip(pull.base)
            pull.merged_at = self.now().isoformat()
            self.git("update-ref", f"refs/heads/{pull.base}", pull.merged_as).check_returncode()
            self.move(number, "merged")

    def open_pull(self, branch, title="A change", by=WRITER, is_fork=False):
        pull = self.add(Pull, title, "", by, branch=branch, head=self.tip(branch), is_fork=is_fork)
        self.publish_head(pull)
        return pull.number

    def retarget(self, number, branch):
        self.record(number, "retarget", WRITER, old=self.topics[number].base, new=branch)
        self.topics[number].base = branch

    def protect(self, branch="main"):
        self.protected.add(branch)

    def open_issue(self, title, text, by=WRITER):
        return self.add(Topic, title, text, by).number

    def label(self, number, name, by=WRITER):
        if name not in self.topics[number].labels:
            self.record(number, "label", by, name=name)
            self.topics[number].labels.append(name)

    def unlabel(self, number, name):
        self.topics[number].labels.remove(name)
        self.record(number, "unlabel", WRITER, name=name)

    def edit_issue(self, number, title=None, text=None):
        topic = self.topics[number]
        if title is not None:
            topic.title = title
            self.record(number, "retitle", topic.by)
        if text is not None:
            topic.body = text
            self.record(number, "edit", topic.by)

    edit_pull = edit_issue

    def pass_time(self):
        self.passed += timedelta(seconds=1)

    def settle(self):
        self.notice_pushes()
        self.passed += timedelta(minutes=5)

    # The forge's own state

    def now(self):
        return (now() + self.passed).replace(microsecond=0)

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.git_url, env=GIT_ENV, capture_output=True, text=True)

    def heads(self):
        rows = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").stdout
        return dict(row.split() for row in rows.splitlines())

    def all(self, kind):
        return [each for each in list(self.topics.values()) if type(each) is kind]

    def add(self, kind, title, body, by, **fields):
        with self.lock:
            number = len(self.topics) + 1
            self.topics[number] = kind(number, title, body, by, self.now(), self.now(), **fields)
            return self.topics[number]

    def add_pull(self, branch, title="Title", body="", **fields):
        return self.add(Pull, title, body, LOOPD, branch=branch, **fields)

    def topic(self, number, kind=Topic):
        found = self.topics.get(int(number))
        if not isinstance(found, kind):
            raise Answer(404, {"message": "Not Found"})
        return found

    def record(self, number, kind, by, **fields):
        event = SimpleNamespace(id=next(self.ids), kind=kind, by=by, at=self.now(), **fields)
        self.topics[number].events.append(event)
        self.touch(self.topics[number], kind)
        return event

    def touch(self, topic, kind):
        topic.updated = self.now()

    def move(self, number, state):
        self.topics[number].state = state
        self.record(number, "state", WRITER)

    def set_status(self, commit, name, state, description, url, log=""):
        status = SimpleNamespace(
            id=next(self.ids), name=name, state=state, text=description, url=url, log=log
        )
        self.statuses.setdefault(commit, {})[name] = status

    def log_of(self, job):
        for statuses in self.statuses.values():
            for status in statuses.values():
                if status.id == int(job) and status.log:
                    return status.log
        raise Answer(404, {"message": "Not Found"})

    def notice_pushes(self):
        """A pull request follows its branch, and closes when that is deleted."""
        followed = [each for each in self.all(Pull) if each.state == "open" and each.head]
        heads = self.heads() if followed else {}
        for pull in followed:
            if pull.branch not in heads:
                self.close(pull.number)
            elif heads[pull.branch] != pull.head:
                pull.head = heads[pull.branch]
                self.record(pull.number, "push", WRITER)
                self.publish_head(pull)

    def publish_head(self, pull):
        for refs in ("pull", "merge-requests"):
            self.git("update-ref", f"refs/{refs}/{pull.number}/head", pull.head)

    def has_open_pull(self, branch):
        return any(
            each.branch == branch and each.state == "open" and not each.is_fork for each in self.all(Pull)
        )

    def merged_tree(self, pull):
        """None if it conflicts."""
        done = self.git("merge-tree", "--write-tree", pull.base, pull.head)
        return done.stdout.strip() if done.returncode == 0 else None

    def commits_of(self, number):
        pull = self.topic(number, Pull)
        return self.git("rev-list", pull.head, f"^{pull.merged_onto or pull.base}").stdout.split()

    def approvers(self, pull):
        latest = {each.by: each for each in pull.of_kind("review") if each.verdict != "commented"}
        return [by for by, each in latest.items() if each.verdict == "approved" and not each.dismissed]

    def is_blocked(self, pull):
        return pull.base in self.protected and WRITER not in self.approvers(pull)

    # Serving

    def answer(self, request):
        self.requests.append(f"{request.method} {request.path}")
        self.check_token(request)
        if any(re.search(each, self.requests[-1]) for each in self.forbidden):
            raise Answer(403, {"message": "Resource not accessible"})
        self.notice_pushes()
        if request.method == "GET" or not self.mishaps:
            return self.route(request)
        takes_effect, status, headers = self.mishaps.pop(0)
        if takes_effect:
            self.route(request)
        raise Answer(status, {"message": self.excuse}, headers)

    def check_token(self, request):
        if request.token != self.token:
            raise Answer(401, {"message": "Bad credentials"})

    def route(self, request):
        for method, pattern, name in self.routes:
            if method == request.method and (found := re.fullmatch(pattern, request.path)):
                return getattr(self, name)(request, *found.groups())
        raise Answer(400, {"message": f"The stand-in has no {request.method} {request.path}"})

    def page(self, request, items, default_size):
        """Gives the page that was asked for, and links to the next."""
        size = min(int(request.query.get("per_page", default_size)), 100)
        number = int(request.query.get("page", 1))
        if len(items) > number * size:
            request.reply_headers["Link"] = f'<{self.url}{request.path}?page={number + 1}>; rel="next"'
        return items[(number - 1) * size : number * size]


def fields(request, status, required, optional=""):
    """The body, if it has every required field and no unknown one."""
    sent = set(request.body)
    if not set(required.split()) <= sent <= set(f"{required} {optional}".split()):
        raise Answer(status, {"message": f"Validation Failed: {sorted(sent)}"})
    return request.body


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # A test has killed the caller.
            super().handle()

    def date_time_string(self, timestamp=None):
        return format_datetime(self.server.stand_in.now(), usegmt=True)

    def serve(self):
        url = urlsplit(self.path)
        request = SimpleNamespace(
            method=self.command,
            path=url.path,
            query=dict(parse_qsl(url.query)),
            body=json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}"),
            token=self.headers.get("Authorization", "").removeprefix("Bearer "),
            reply_headers={},
        )
        try:
            with self.server.stand_in.lock:
                answer = Answer(200, self.server.stand_in.answer(request), request.reply_headers)
        except Answer as other:
            answer = other
        text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
        self.send_response(answer.status)
        for header in answer.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = do_PUT = serve
