"""Answers about pull requests as GitHub's REST documentation says. It has never been compared with GitHub."""

import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

TOKEN = "github-test-token-0123"
PULLS = "/repos/team/shop/pulls"


class GitHub(ThreadingHTTPServer):
    def __init__(self, repo):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repo, self.url = repo, f"http://127.0.0.1:{self.server_port}"
        self.pulls, self.comments = [], []
        self.mishaps = []
        """For the next creations: (whether it takes effect, status, headers)."""
        self.excuse = "Trouble"
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def add(self, branch, repo_id=1, **fields):
        number = len(self.pulls) + 1
        head = {"ref": branch, "label": f"team:{branch}", "repo": {"id": repo_id}}
        pull = {
            "number": number,
            "html_url": f"{self.url}/team/shop/pull/{number}",
            "state": "open",
            "merged_at": None,
        }
        pull |= {
            "created_at": datetime.now(UTC).isoformat(),
            "head": head,
            "base": {"repo": {"id": 1}},
            **fields,
        }
        self.pulls.append(pull)
        return pull


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def refused(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not self.headers["User-Agent"]:
            self.reply(404, {"message": "Not Found"})
            return True
        return False

    def do_GET(self):
        url = urlsplit(self.path)
        query, rest = dict(parse_qsl(url.query)), url.path.removeprefix(PULLS)
        if self.refused():
            return None
        if url.path.startswith("/repos/team/renamed/"):
            return self.reply(301, {}, {"Location": self.path.replace("renamed", "shop")})
        if rest[1:].isdigit():
            return self.reply(200, self.server.pulls[int(rest[1:]) - 1])
        items = self.server.comments if rest == "/comments" else self.listed(query)
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        more = (
            {"Link": f'<{self.server.url}{url.path}?page={page + 1}>; rel="next"'}
            if len(items) > page * size
            else {}
        )
        return self.reply(200, items[::-1][(page - 1) * size : page * size], more)

    def listed(self, query):
        state, head = query.get("state", "open"), query.get("head", "")
        return [
            each
            for each in self.server.pulls
            if state in ("all", each["state"]) and (":" not in head or head == each["head"]["label"])
        ]

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.refused():
            return None
        if body["head"] not in self.server.repo.branches() or len(body["body"]) > 65536:
            return self.reply(
                422, {"message": "Validation Failed", "errors": [{"field": "head", "code": "invalid"}]}
            )
        if any(each["head"]["repo"]["id"] == 1 for each in self.listed({"head": f"team:{body['head']}"})):
            return self.reply(
                422, {"errors": [{"code": "custom", "message": "A pull request already exists for it."}]}
            )
        takes_effect, status, headers = self.server.mishaps.pop(0) if self.server.mishaps else (True, 201, {})
        pull = self.server.add(body["head"], title=body["title"], body=body["body"]) if takes_effect else {}
        return self.reply(status, pull if status == 201 else {"message": self.server.excuse}, headers)
