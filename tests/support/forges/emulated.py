"""People on `emulate`'s GitHub, which has no git server: a push goes through its API."""

import base64
import secrets
import time
from contextlib import contextmanager

import requests

from tests.support.emulate import emulator
from tests.support.forges.driver import LOOPD, READER, WRITER, Driver, Seen

EVENTS = {"approved": "APPROVE", "changes-requested": "REQUEST_CHANGES", "commented": "COMMENT"}
LOGINS = ("team", LOOPD, WRITER, READER)


@contextmanager
def server():
    tokens = {f"token-of-{each}": {"login": each, "scopes": ["repo", "user"]} for each in LOGINS}
    with emulator("github", {"users": [{"login": each} for each in LOGINS]}, tokens=tokens) as url:
        yield url


class Emulated(Driver):
    """Has only the methods that `emulate` has endpoints for."""

    kind = "github"
    token = f"token-of-{LOOPD}"
    gitconfig = ""

    def __init__(self, url):
        name = f"shop-{secrets.token_hex(3)}"
        self.api_url = url
        self.path = f"/repos/team/{name}"
        self.clone_url = f"{url}/team/{name}.git"
        self.api("POST", "/user/repos", name=name, private=True, auto_init=True)
        for login, permission in (LOOPD, "push"), (WRITER, "push"), (READER, "pull"):
            self.api("PUT", f"collaborators/{login}", permission=permission)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def api(self, method, path, by="team", /, **body):
        if not path.startswith("/"):
            path = f"{self.path}/{path}"
        headers = {"Authorization": f"Bearer token-of-{by}"}
        response = requests.request(
            method, self.api_url + path, json=body or None, headers=headers, timeout=30
        )
        assert response.ok, response.text
        return response.json() if response.content else None

    def tip(self, branch):
        refs = self.api("GET", f"git/matching-refs/heads/{branch}")
        return refs[0]["object"]["sha"] if refs else ""

    def push(self, branch, files, start="main"):
        if not self.tip(branch):
            self.api("POST", "git/refs", ref=f"refs/heads/{branch}", sha=self.tip(start))
        for path, text in files.items():
            old = {each["path"]: each["sha"] for each in self.api("GET", f"contents?ref={branch}")}
            file = {
                "content": base64.b64encode(text.encode()).decode(),
                "branch": branch,
                "message": "Change",
            }
            if path in old:
                file["sha"] = old[path]
            self.api("PUT", f"contents/{path}", **file)
        return self.tip(branch)

    def pulls(self):
        return [
            Seen(
                each["number"],
                each["state"],
                each["head"]["ref"],
                each["title"],
                each["body"],
                [label["name"] for label in each["labels"]],
                [user["login"] for user in each["requested_reviewers"]],
            )
            for each in self.api("GET", "pulls?state=all&direction=asc")
        ]

    def review(self, number, verdict, text="", lines=(), by=WRITER):
        self.api("POST", f"pulls/{number}/reviews", by, event=EVENTS[verdict], body=text)
        head = self.api("GET", f"pulls/{number}")["head"]["sha"]
        for path, line, body in lines:
            self.api("POST", f"pulls/{number}/comments", by, path=path, line=line, body=body, commit_id=head)

    def dismiss(self, number):
        review = self.api("GET", f"pulls/{number}/reviews")[-1]
        self.api("PUT", f"pulls/{number}/reviews/{review['id']}/dismissals", message="Outdated")

    def comment(self, number, text, by=WRITER):
        self.api("POST", f"issues/{number}/comments", by, body=text)

    def settle(self):
        time.sleep(1)
