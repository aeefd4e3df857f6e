"""People on a real Gitea. loopd's API requests pass through a relay that counts them."""

import secrets
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import requests

from tests.support.forges.driver import LOOPD, READER, WRITER, Driver, Seen
from tests.support.team import eventually

OVERLAP = 1
"""Seconds, in place of loopd's own, so that `settle` need not wait long."""
EVENTS = {"approved": "APPROVED", "changes-requested": "REQUEST_CHANGES", "commented": "COMMENT"}
STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


class Relay(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        self.server.requests.append(f"{self.command} {self.path.partition('?')[0]}")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.target + self.path
        answer = requests.request(self.command, url, data=body, headers=dict(self.headers), timeout=60)
        self.send_response(answer.status_code)
        for name in ("Link", "X-Total-Count", "Content-Type"):
            if name in answer.headers:
                self.send_header(name, answer.headers[name])
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = do_PATCH = do_PUT = serve


class Gitea(Driver):
    """loopd is a collaborator with write access, and no admin. Each test has a repository of its own."""

    kind = "gitea"
    keeps_logs = False
    gitconfig = ""

    def __init__(self, server, work):
        self.server = server
        self.work = work
        name = f"shop-{secrets.token_hex(3)}"
        self.path = f"/repos/team/{name}"
        self.token = server.token_of(LOOPD)
        self.clone_url = f"http://{server.host}/team/{name}.git"
        self.git_url = self.clone_url.replace("//", f"//{WRITER}:{server.token_of(WRITER)}@")
        server.api("POST", "/user/repos", name=name, private=True, default_branch="main")
        for login, permission in (LOOPD, "write"), (WRITER, "write"), (READER, "read"):
            server.token_of(login)
            self.api("PUT", f"collaborators/{login}", permission=permission)
        work.git("push", "-q", self.git_url, "main")
        eventually(lambda: not server.api("GET", self.path)["empty"])
        self.relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
        self.relay.target = f"http://{server.host}"
        self.requests = self.relay.requests = []
        self.api_url = f"http://127.0.0.1:{self.relay.server_port}/api/v1"

    def __enter__(self):
        Thread(target=self.relay.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.relay.shutdown()
        self.relay.server_close()

    def api(self, method, path, by="team", **body):
        return self.server.api(method, f"{self.path}/{path}", by, **body)

    def pulls(self):
        found = []
        while page := self.api("GET", f"pulls?state=all&sort=oldest&limit=50&page={len(found) // 50 + 1}"):
            found += map(_seen, page)
            if len(page) < 50:
                break
        return sorted(found)

    def push(self, branch, files, start="main"):
        """Returns once Gitea has noticed, which it does in the background."""
        pulls = [each.number for each in self.pulls() if (each.branch, each.state) == (branch, "open")]
        commit = super().push(branch, files, start)
        eventually(lambda: any(each["commit"]["id"] == commit for each in self.api("GET", "branches")))
        for number in pulls:
            eventually(lambda number=number: commit in str(self.api("GET", f"issues/{number}/timeline")))
        return commit

    def review(self, number, verdict, text="", lines=(), by=WRITER):
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in lines]
        self.api("POST", f"pulls/{number}/reviews", by, event=EVENTS[verdict], body=text, comments=comments)

    def dismiss(self, number):
        review = self.api("GET", f"pulls/{number}/reviews")[-1]
        self.api("POST", f"pulls/{number}/reviews/{review['id']}/dismissals", message="Outdated")

    def comment(self, number, text, by=WRITER):
        self.api("POST", f"issues/{number}/comments", by, body=text)

    comment_on_issue = comment

    def set_ci(self, commit, name, state, log=""):
        """There is no runner, and so no log."""
        status = {"context": name, "description": f"{name} {state}", "target_url": f"{self.relay.target}/ci"}
        self.api("POST", f"statuses/{commit}", WRITER, state=STATES[state], **status)

    def close(self, number):
        self.api("PATCH", f"pulls/{number}", WRITER, state="closed")

    def reopen(self, number):
        self.api("PATCH", f"pulls/{number}", WRITER, state="open")

    def retarget(self, number, branch):
        self.api("PATCH", f"pulls/{number}", WRITER, base=branch)

    def edit_pull(self, number, title=None, text=None):
        self.api("PATCH", f"pulls/{number}", WRITER, title=title, body=text)

    def open_pull(self, branch, title="A change", by=WRITER):
        return self.api("POST", "pulls", by, head=branch, base="main", title=title)["number"]

    def merge(self, number, how="merge"):
        def merged():
            try:
                self.api("POST", f"pulls/{number}/merge", WRITER, Do=how)
            except AssertionError as error:
                if "try again later" not in str(error):  # it first checks, in the background, that it can
                    raise
                return False
            return True

        eventually(merged)

    def protect(self, branch="main"):
        self.api("POST", "branch_protections", rule_name=branch, required_approvals=1, enable_push=True)

    def open_issue(self, title, text, by=WRITER):
        return self.api("POST", "issues", by, title=title, body=text)["number"]

    def label(self, number, name, by=WRITER):
        self.api("POST", f"issues/{number}/labels", by, labels=[self._label_id(name)])

    def unlabel(self, number, name):
        self.api("DELETE", f"issues/{number}/labels/{self._label_id(name)}", WRITER)

    def _label_id(self, name):
        known = {each["name"]: each["id"] for each in self.api("GET", "labels")}
        return known.get(name) or self.api("POST", "labels", name=name, color="#ffffff")["id"]

    def edit_issue(self, number, title=None, text=None):
        author = self.api("GET", f"issues/{number}")["user"]["login"]
        self.api("PATCH", f"issues/{number}", author, title=title, body=text)

    def close_issue(self, number):
        self.api("PATCH", f"issues/{number}", WRITER, state="closed")

    def pass_time(self):
        time.sleep(1.02 - time.time() % 1)

    def settle(self):
        time.sleep(OVERLAP)
        self.pass_time()


def _seen(pull):
    return Seen(
        pull["number"],
        "merged" if pull["merged"] else pull["state"],
        pull["head"]["label"],
        pull["title"].removeprefix("WIP: "),
        pull["body"],
        [each["name"] for each in pull["labels"]],
        [each["login"] for each in pull["requested_reviewers"] or []],
    )
