"""Answers as GitHub's documentation says. It has never been compared with GitHub."""

from datetime import timedelta

import jwt

from loopd.clock import now
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.forges.stand_in import ROBOT, USER_IDS, Answer, Pull, StandIn, Topic, fields

TOKEN = "github-test-token-0123"
REPO = "/repos/team/shop"
STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
VERDICTS = {"approved": "APPROVED", "changes-requested": "CHANGES_REQUESTED", "commented": "COMMENTED"}
EVENTS = {"label": "labeled", "unlabel": "unlabeled", "retitle": "renamed"}


def user(login):
    return {"login": login, "id": USER_IDS[login], "type": "Bot" if login == ROBOT else "User"}


def invalid(message):
    return Answer(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})


class GitHub(StandIn):
    """Its token is an admin's, which GitHub lets merge past a branch's protection."""

    kind = "github"
    token = TOKEN
    merge_setting = "allow_merge_commit"
    routes = (
        ("GET", "/user", "get_user"),
        ("GET", "/repos/team/renamed/(.*)", "get_renamed"),
        ("GET", REPO, "get_repository"),
        ("GET", rf"{REPO}/collaborators/([^/]+)/permission", "get_permission"),
        ("GET", f"{REPO}/installation", "get_installation"),
        ("POST", "/app/installations/7/access_tokens", "post_token"),
        ("POST", f"{REPO}/git/refs", "post_ref"),
        ("GET", f"{REPO}/pulls", "get_pulls"),
        ("POST", f"{REPO}/pulls", "post_pull"),
        ("GET", rf"{REPO}/pulls/(\d+)", "get_pull"),
        ("PATCH", rf"{REPO}/pulls/(\d+)", "patch_pull"),
        ("PUT", rf"{REPO}/pulls/(\d+)/merge", "put_merge"),
        ("POST", rf"{REPO}/pulls/(\d+)/requested_reviewers", "post_reviewers"),
        ("GET", rf"{REPO}/pulls/(\d+)/commits", "get_commits"),
        ("GET", rf"{REPO}/pulls/(\d+)/reviews", "get_reviews"),
        ("GET", rf"{REPO}/pulls/(?:(\d+)/)?comments", "get_line_comments"),
        ("POST", rf"{REPO}/pulls/(\d+)/comments/(\d+)/replies", "post_reply"),
        ("GET", f"{REPO}/issues", "get_issues"),
        ("GET", rf"{REPO}/issues/(\d+)/events", "get_events"),
        ("POST", rf"{REPO}/issues/(\d+)/labels", "post_labels"),
        ("GET", rf"{REPO}/issues/(\d+)/comments", "get_comments"),
        ("POST", rf"{REPO}/issues/(\d+)/comments", "post_comment"),
        ("POST", "/graphql", "post_graphql"),
        ("GET", rf"{REPO}/commits/(\w+)/status", "get_status"),
        ("GET", rf"{REPO}/commits/(\w+)/check-runs", "get_check_runs"),
        ("POST", rf"{REPO}/statuses/(\w+)", "post_status"),
        ("GET", f"{REPO}/actions/runs", "get_runs"),
        ("GET", rf"{REPO}/actions/jobs/(\d+)/logs", "get_log"),
        ("GET", r"/storage/(\d+)", "get_stored_log"),
    )

    def install_app(self, public_key, permissions):
        self.app_key = jwt.Key.load(public_key, "RS256")
        self.app_permissions = permissions
        self.grants = {}

    def check_token(self, request):
        if request.path.endswith(("/installation", "/access_tokens")):
            return self.check_claim(request.token)
        grant = getattr(self, "grants", {}).get(request.token)
        if request.token != TOKEN and not (grant and self.now() < grant["expires_at"]):
            raise Answer(404, {"message": "Not Found"})
        return None

    def check_claim(self, token):
        try:
            claims = jwt.decode(token, self.app_key, ["RS256"], {"verify_exp": False, "verify_iat": False})
        except jwt.PyJWTError:
            raise Answer(401, {"message": "A JSON web token could not be decoded"}) from None
        moment = now().timestamp()
        if not claims["iat"] <= moment < claims["exp"] <= moment + 600:
            raise Answer(401, {"message": "Bad times"})

    def page(self, request, items):
        return super().page(request, items, 30)

    def get_user(self, request):
        if request.token != TOKEN:
            raise Answer(403, {"message": "Resource not accessible by integration"})
        return user(LOOPD)

    def get_renamed(self, request, rest):
        raise Answer(301, {}, {"Location": f"{REPO}/{rest}"})

    def get_repository(self, request):
        return {"permissions": {"push": True}, self.merge_setting: True}

    def get_permission(self, request, login):
        known = {LOOPD: "admin", WRITER: "write", READER: "read"}
        if login not in known:
            raise Answer(404, {"message": f"{login} is not a user"})
        return {"permission": known[login]}

    def get_installation(self, request):
        return {"id": 7, "app_slug": LOOPD, "permissions": self.app_permissions}

    def post_token(self, request):
        body = fields(request, 422, "", "repositories permissions")
        for name, level in body.get("permissions", {}).items():
            if self.app_permissions.get(name) not in (level, "write"):
                raise invalid("The permissions requested are not granted to this installation.")
        token = f"ghs_{self.server.server_port}_{next(self.ids)}"
        expires = self.now() + timedelta(hours=1)
        self.grants[token] = body | {"expires_at": expires}
        return {"token": token, "expires_at": expires.isoformat()}

    def post_ref(self, request):
        raise invalid("ref was not supplied")

    def shown(self, pull):
        return self.shown_topic(pull) | {
            "html_url": f"{self.url}/team/shop/pull/{pull.number}",
            "merge_commit_sha": pull.merged_as,
            "merged_at": pull.merged_at,
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 2 if pull.is_fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
        }

    def shown_topic(self, topic):
        return {
            "number": topic.number,
            "node_id": f"I_{topic.number}",
            "html_url": f"{self.url}/team/shop/issues/{topic.number}",
            "state": "open" if topic.state == "open" else "closed",
            "title": topic.title,
            "body": topic.body or None,
            "user": user(topic.by),
            "labels": [{"name": each} for each in topic.labels],
            "created_at": topic.created.isoformat(),
            "updated_at": topic.updated.isoformat(),
        }

    def get_pulls(self, request):
        listed = [self.shown(each) for each in self.all(Pull)]
        listed = [each for each in listed if request.query.get("state", "open") in ("all", each["state"])]
        if branch := request.query.get("head", "").partition(":")[2]:
            listed = [each for each in listed if each["head"]["ref"] == branch]
        direction = "desc"
        if request.query.get("sort") == "updated":
            listed.sort(key=lambda each: each["updated_at"])
            direction = "asc"
        if request.query.get("direction", direction) == "desc":
            listed.reverse()
        return self.page(request, listed)

    def post_pull(self, request):
        body = fields(request, 422, "head base title", "body draft")
        branch = body.pop("head")
        head = self.heads().get(branch)
        if not head or len(body["body"]) > 65536:
            raise invalid("head or body is invalid")
        if self.has_open_pull(branch):
            raise invalid(f"A pull request already exists for team:{branch}.")
        return self.shown(self.add_pull(branch, head=head, **body))

    def get_pull(self, request, number):
        pull = self.topic(number, Pull)
        if pull.state != "open" or not pull.head:
            return self.shown(pull) | {"mergeable": None, "mergeable_state": "unknown"}
        if not self.merged_tree(pull):
            return self.shown(pull) | {"mergeable": False, "mergeable_state": "dirty"}
        state = "blocked" if self.is_blocked(pull) else "clean"
        return self.shown(pull) | {"mergeable": True, "mergeable_state": state}

    def patch_pull(self, request, number):
        pull = self.topic(number, Pull)
        body = fields(request, 422, "", "title body state")
        self.edit_issue(pull.number, body.get("title"), body.get("body"))
        if "state" in body and pull.state != "merged":
            self.move(pull.number, body["state"])
        return self.shown(pull)

    def put_merge(self, request, number):
        pull = self.topic(number, Pull)
        body = fields(request, 422, "", "sha merge_method commit_message")
        if body.get("sha", pull.head) != pull.head:
            raise Answer(409, {"message": "Head branch was modified. Review and try the merge again."})
        if pull.state != "open" or pull.draft or not self.merged_tree(pull):
            raise Answer(405, {"message": "Pull Request is not mergeable"})
        # As in a repository that is set to take the description.
        message = f"{pull.title} (#{number})\n\n{body.get('commit_message', pull.body)}"
        self.merge(pull.number, body.get("merge_method", "merge"), message)
        return {"merged": True}

    def post_reviewers(self, request, number):
        pull = self.topic(number, Pull)
        asked = fields(request, 422, "reviewers", "team_reviewers")["reviewers"]
        if not set(asked) <= {WRITER, READER}:
            raise invalid("Reviews may only be requested from collaborators.")
        pull.reviewers = sorted({*pull.reviewers, *asked})
        return self.shown(pull)

    def shown_comment(self, event):
        return {
            "id": event.id,
            "user": user(event.by),
            "body": event.text,
            "created_at": event.at.isoformat(),
        }

    def get_commits(self, request, number):
        listed = []
        for commit in self.commits_of(number):
            login = self.logins.get(self.git("log", "-1", "--format=%ae", commit).stdout.strip())
            listed.append({"sha": commit, "author": user(login) if login else None})
        return self.page(request, listed)

    def get_reviews(self, request, number):
        listed = [
            {
                "id": each.id,
                "user": user(each.by),
                "body": each.text,
                "state": "DISMISSED" if each.dismissed else VERDICTS[each.verdict],
                "commit_id": each.commit,
                "submitted_at": each.at.isoformat(),
            }
            for each in self.topic(number, Pull).of_kind("review")
        ]
        return self.page(request, listed)

    def shown_line(self, pull, event):
        shown = self.shown_comment(event) | {
            "html_url": f"{self.url}/team/shop/pull/{pull.number}#discussion_r{event.id}",
            "path": event.path,
            "line": event.line,
            "diff_hunk": f"@@ -{event.line} +{event.line} @@",
            "pull_request_review_id": event.review,
        }
        if event.parent:
            shown["in_reply_to_id"] = event.parent
        return shown

    def get_line_comments(self, request, number):
        pulls = [self.topic(number, Pull)] if number else self.all(Pull)
        listed = [self.shown_line(pull, each) for pull in pulls for each in pull.of_kind("line")]
        listed.sort(key=lambda each: each["id"], reverse=request.query.get("direction") == "desc")
        return self.page(request, listed)

    def post_reply(self, request, number, parent):
        pull = self.topic(number, Pull)
        text = fields(request, 422, "body")["body"]
        for first in pull.of_kind("line"):
            if first.id == int(parent) and not first.parent:
                self.review(pull.number, "commented", by=LOOPD)
                place = {"path": first.path, "line": first.line, "review": pull.events[-1].id}
                reply = self.record(pull.number, "line", LOOPD, text=text, parent=first.id, **place)
                return self.shown_line(pull, reply)
        raise Answer(404, {"message": "Parent comment not found"})

    def get_issues(self, request):
        listed = []
        for topic in reversed(self.topics.values()):
            if topic.state == request.query["state"] and request.query["labels"] in topic.labels:
                listed.append(self.shown_topic(topic))
                if isinstance(topic, Pull):
                    listed[-1]["pull_request"] = {"url": self.url}
        return self.page(request, listed)

    def get_events(self, request, number):
        listed = []
        for each in self.topic(number).of_kind(*EVENTS):
            shown = {"id": each.id, "event": EVENTS[each.kind], "actor": user(each.by)}
            if each.kind != "retitle":
                shown["label"] = {"name": each.name}
            listed.append(shown | {"created_at": each.at.isoformat()})
        return self.page(request, listed)

    def post_labels(self, request, number):
        for name in fields(request, 422, "labels")["labels"]:
            self.label(int(number), name, LOOPD)
        return self.shown_topic(self.topic(number))["labels"]

    def get_comments(self, request, number):
        return self.page(
            request, [self.shown_comment(each) for each in self.topic(number).of_kind("comment")]
        )

    def post_comment(self, request, number):
        text = fields(request, 422, "body")["body"]
        if not 0 < len(text) <= 65536:
            raise invalid("body is blank or too long")
        return self.shown_comment(self.comment(self.topic(number).number, text, LOOPD))

    def post_graphql(self, request):
        variables = fields(request, 400, "query variables")["variables"]
        if "BASE_REF_CHANGED_EVENT" in request.body["query"]:
            assert (variables["owner"], variables["name"]) == ("team", "shop")
            events = self.topic(variables["number"], Pull).of_kind("retarget")
            nodes = [{"createdAt": each.at.isoformat(), "previousRefName": each.old} for each in events]
            return {"data": {"repository": {"pullRequest": {"timelineItems": {"nodes": nodes}}}}}
        issue = self.topic(variables["id"].removeprefix("I_"), Topic)
        edited = max((each.at.isoformat() for each in issue.of_kind("edit")), default=None)
        return {"data": {"node": {"title": issue.title, "body": issue.body, "lastEditedAt": edited}}}

    def get_status(self, request, commit):
        """CI with a log is a job of Actions. The rest are commit statuses."""
        listed = [
            {
                "context": each.name,
                "state": STATES[each.state],
                "description": each.text,
                "target_url": each.url,
            }
            for each in self.statuses.get(commit, {}).values()
            if not each.log
        ]
        return {"statuses": self.page(request, listed)}

    def get_check_runs(self, request, commit):
        listed = [
            {
                "id": each.id,
                "name": each.name,
                "status": "in_progress" if each.state == "pending" else "completed",
                "conclusion": None if each.state == "pending" else STATES[each.state],
                "output": {"title": None},
                "html_url": each.url,
                "app": {"slug": "github-actions"},
            }
            for each in self.statuses.get(commit, {}).values()
            if each.log
        ]
        return {"check_runs": self.page(request, listed)}

    def post_status(self, request, commit):
        body = fields(request, 422, "state context", "description target_url")
        if len(body["description"]) > 140 or self.git("cat-file", "-e", commit).returncode:
            raise invalid("The description is too long, or there is no such commit")
        state = {word: state for state, word in STATES.items()}[body["state"]]
        self.set_status(commit, body["context"], state, body["description"], body.get("target_url"))
        return {}

    def get_runs(self, request):
        return {"workflow_runs": []}

    def get_log(self, request, job):
        raise Answer(302, "", {"Location": f"{self.url}/storage/{job}"})

    def get_stored_log(self, request, job):
        return self.log_of(job)
