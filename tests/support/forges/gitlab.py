"""Answers as GitLab's documentation says. It has never been compared with GitLab."""

import re
from datetime import timedelta

from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.forges.stand_in import ROBOT, USER_IDS, Answer, Pull, StandIn, Topic, fields

PROJECT = "/api/v4/projects/company%2Fteam%2Fshop"
PULL = rf"{PROJECT}/merge_requests/(\d+)"
TOPIC = rf"{PROJECT}/(merge_requests|issues)/(\d+)"
LOGINS = {number: login for login, number in USER_IDS.items()}
LEVELS = {LOOPD: 30, WRITER: 30, READER: 20}
STATES = {"pending": "pending", "passed": "success", "failed": "failed"}
SYSTEM_NOTES = {
    "approved": "approved this merge request",
    "changes-requested": "requested changes",
    "dismissal": "unapproved this merge request",
    "edit": "changed the description",
    "retitle": "changed title from **a** to **b**",
    "push": "added 1 commit",
}


def user(login):
    return {"id": USER_IDS[login], "username": login}


class GitLab(StandIn):
    """The project is in a subgroup."""

    kind = "gitlab"
    token = "gitlab-test-token-0123"
    scopes = ("api",)
    routes = (
        ("GET", "/api/v4/user", "get_me"),
        ("GET", "/api/v4/users", "get_users"),
        ("GET", r"/api/v4/users/(\d+)", "get_user"),
        ("GET", "/api/v4/personal_access_tokens/self", "get_token"),
        ("GET", PROJECT, "get_project"),
        ("GET", rf"{PROJECT}/members/all/(\d+)", "get_member"),
        ("GET", f"{PROJECT}/merge_requests", "get_pulls"),
        ("POST", f"{PROJECT}/merge_requests", "post_pull"),
        ("GET", PULL, "get_pull"),
        ("PUT", PULL, "put_pull"),
        ("PUT", f"{PULL}/merge", "put_merge"),
        ("GET", f"{PULL}/commits", "get_commits"),
        ("GET", f"{PULL}/approvals", "get_approvals"),
        ("GET", f"{PULL}/reviewers", "get_reviewers"),
        ("POST", rf"{PULL}/discussions/d(\d+)/notes", "post_reply"),
        ("GET", f"{TOPIC}/discussions", "get_discussions"),
        ("GET", f"{TOPIC}/notes", "get_notes"),
        ("POST", f"{TOPIC}/notes", "post_note"),
        ("GET", f"{TOPIC}/resource_label_events", "get_label_events"),
        ("GET", f"{PROJECT}/issues", "get_issues"),
        ("GET", rf"{PROJECT}/repository/commits/(\w+)/statuses", "get_statuses"),
        ("POST", rf"{PROJECT}/statuses/(\w+)", "post_status"),
        ("GET", f"{PROJECT}/pipelines", "get_pipelines"),
        ("GET", rf"{PROJECT}/jobs/(\d+)/trace", "get_trace"),
    )

    def __init__(self, *args):
        super().__init__(*args)
        self.api_url = f"{self.url}/api/v4"
        self.clone_url = f"{self.url}/company/team/shop.git"

    def review(self, number, verdict, text="", lines=(), by=WRITER):
        """A review's text is a note like any other."""
        super().review(number, verdict, "", lines, by)
        if text:
            self.comment(number, text, by)

    def touch(self, topic, kind):
        is_note = kind in ("comment", "line", "review", "dismissal")
        if not is_note or self.now() - topic.updated > timedelta(minutes=1):
            super().touch(topic, kind)

    def page(self, request, items):
        return super().page(request, items, 20)

    def in_collection(self, collection, number):
        topic = self.topic(number)
        if isinstance(topic, Pull) != (collection == "merge_requests"):
            raise Answer(404, {"message": "404 Not found"})
        return topic

    def obey(self, topic, text):
        if re.search(r"^\s*/close\b", text, re.MULTILINE):
            self.close(topic.number)

    def get_me(self, request):
        return user(LOOPD)

    def get_users(self, request):
        return [user(each) for each in USER_IDS if request.query.get("username") in (each, None)]

    def get_user(self, request, account):
        login = LOGINS[int(account)]
        return user(login) | {"bot": login == ROBOT}

    def get_token(self, request):
        return {"scopes": self.scopes}

    def get_project(self, request):
        return {"id": 1}

    def get_member(self, request, account):
        if LOGINS[int(account)] not in LEVELS:
            raise Answer(404, {"message": "404 Not found"})
        return {"access_level": LEVELS[LOGINS[int(account)]], "state": "active"}

    def shown_topic(self, topic, collection):
        return {
            "iid": topic.number,
            "web_url": f"{self.url}/company/team/shop/-/{collection}/{topic.number}",
            "state": "opened" if topic.state == "open" else topic.state,
            "title": topic.title,
            "description": topic.body or None,
            "author": user(topic.by),
            "labels": topic.labels,
            "created_at": topic.created.isoformat(),
            "updated_at": topic.updated.isoformat(),
        }

    def shown(self, pull, status="unchecked"):
        return self.shown_topic(pull, "merge_requests") | {
            "title": f"Draft: {pull.title}" if pull.draft else pull.title,
            "draft": pull.draft,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "sha": pull.head,
            "merge_commit_sha": pull.merged_as,
            "merged_at": pull.merged_at,
            "source_project_id": 2 if pull.is_fork else 1,
            "target_project_id": 1,
            "reviewers": [user(each) for each in pull.reviewers],
            "detailed_merge_status": status,
            "has_conflicts": status == "conflict",
        }

    def merge_status(self, pull):
        if pull.state != "open":
            return "not_open"
        if not self.merged_tree(pull):
            return "conflict"
        if pull.draft:
            return "draft_status"
        return "not_approved" if self.is_blocked(pull) else "mergeable"

    def get_pulls(self, request):
        listed = [self.shown(each) for each in self.all(Pull)]
        listed = [each for each in listed if request.query.get("state", "all") in ("all", each["state"])]
        if branch := request.query.get("source_branch"):
            listed = [each for each in listed if each["source_branch"] == branch]
        listed.sort(key=lambda each: each[request.query.get("order_by", "created_at")])
        if request.query.get("sort", "desc") == "desc":
            listed.reverse()
        return self.page(request, listed)

    def describe(self, pull, body):
        pull.draft = body["title"].startswith("Draft: ")
        self.edit_issue(pull.number, body["title"].removeprefix("Draft: "), body["description"])
        self.obey(pull, body["description"])

    def post_pull(self, request):
        body = fields(request, 400, "source_branch target_branch title", "description")
        branch = body["source_branch"]
        if branch not in self.heads():
            raise Answer(400, {"message": {"source_branch": ["does not exist"]}})
        if self.has_open_pull(branch):
            raise Answer(
                409, {"message": ["Another open merge request already exists for this source branch"]}
            )
        pull = self.add_pull(branch, head=self.heads()[branch], base=body["target_branch"])
        self.describe(pull, body)
        return self.shown(pull)

    def get_pull(self, request, number):
        pull = self.topic(number, Pull)
        return self.shown(pull, self.merge_status(pull))

    def put_pull(self, request, number):
        pull = self.topic(number, Pull)
        body = fields(request, 400, "", "title description state_event add_labels reviewer_ids")
        if "title" in body:
            self.describe(pull, body)
        if "add_labels" in body:
            for name in body["add_labels"].split(","):
                self.label(pull.number, name, LOOPD)
        if "reviewer_ids" in body:
            pull.reviewers = [LOGINS[each] for each in body["reviewer_ids"]]
        if body.get("state_event") == "close" and pull.state == "open":
            self.close(pull.number)
        return self.shown(pull)

    def put_merge(self, request, number):
        pull = self.topic(number, Pull)
        if self.merge_status(pull) != "mergeable":
            raise Answer(405, {"message": "405 Method Not Allowed"})
        if fields(request, 400, "", "sha squash_commit_message").get("sha", pull.head) != pull.head:
            raise Answer(409, {"message": "SHA does not match HEAD of source branch"})
        self.merge(pull.number)
        return self.shown(pull)

    def get_commits(self, request, number):
        return self.page(request, [{"id": each} for each in self.commits_of(number)])

    def get_approvals(self, request, number):
        return {"approved_by": [{"user": user(each)} for each in self.approvers(self.topic(number, Pull))]}

    def get_reviewers(self, request, number):
        states = {}
        for each in self.topic(number, Pull).of_kind("review"):
            stands = each.verdict == "changes-requested" and not each.dismissed
            states[each.by] = "requested_changes" if stands else "reviewed"
        return [{"user": user(login), "state": state} for login, state in states.items()]

    def threads(self, topic):
        threads = {}
        for event in topic.events:
            note = {"id": event.id, "author": user(event.by), "system": False}
            note |= dict.fromkeys(["created_at", "updated_at"], event.at.isoformat())
            if event.kind in ("comment", "line"):
                note["body"] = event.text
            elif event.kind == "retarget":
                note |= {"body": f"changed target branch from `{event.old}` to `{event.new}`", "system": True}
            elif said := SYSTEM_NOTES.get(getattr(event, "verdict", event.kind)):
                note |= {"body": said, "system": True}
            else:
                continue
            if event.kind == "line":
                note["position"] = {"new_path": event.path, "new_line": event.line, "old_line": None}
            threads.setdefault(getattr(event, "parent", None) or event.id, []).append(note)
        return [{"id": f"d{first}", "notes": notes} for first, notes in threads.items()]

    def get_discussions(self, request, *where):
        return self.page(request, self.threads(self.in_collection(*where)))

    def get_notes(self, request, *where):
        notes = [note for thread in self.threads(self.in_collection(*where)) for note in thread["notes"]]
        return self.page(request, notes[::-1])

    def post_note(self, request, *where):
        topic = self.in_collection(*where)
        text = fields(request, 400, "body")["body"]
        self.obey(topic, text)
        return {"id": self.comment(topic.number, text, LOOPD).id}

    def post_reply(self, request, number, parent):
        pull = self.topic(number, Pull)
        text = fields(request, 400, "body")["body"]
        for first in pull.of_kind("line"):
            if first.id == int(parent):
                self.obey(pull, text)
                place = {"path": first.path, "line": first.line}
                return {"id": self.record(pull.number, "line", LOOPD, text=text, parent=first.id, **place).id}
        raise Answer(404, {"message": "404 Discussion Not Found"})

    def get_label_events(self, request, *where):
        listed = [
            {
                "id": each.id,
                "user": user(each.by),
                "action": "add" if each.kind == "label" else "remove",
                "label": {"name": each.name},
                "created_at": each.at.isoformat(),
            }
            for each in self.in_collection(*where).of_kind("label", "unlabel")
        ]
        return self.page(request, listed)

    def get_issues(self, request):
        listed = [self.shown_topic(each, "issues") for each in self.all(Topic)]
        listed = [each for each in listed if each["state"] == request.query["state"]]
        listed = [each for each in listed if request.query["labels"] in each["labels"]]
        if request.query.get("sort", "desc") == "desc":
            listed.reverse()
        return self.page(request, listed)

    def get_statuses(self, request, commit):
        listed = [
            {
                "id": each.id,
                "name": each.name,
                "status": STATES[each.state],
                "description": each.text,
                "target_url": each.url,
                "allow_failure": False,
            }
            for each in self.statuses.get(commit, {}).values()
        ]
        return self.page(request, listed)

    def post_status(self, request, commit):
        body = fields(request, 400, "state", "name description target_url pipeline_id")
        state = {word: state for state, word in STATES.items()}[body["state"]]
        before = self.statuses.get(commit, {}).get(body["name"])
        if before and before.state == state == "pending":
            raise Answer(400, {"message": "Cannot transition status via :enqueue from :pending"})
        self.set_status(commit, body["name"], state, body["description"], body.get("target_url"))
        return {}

    def get_pipelines(self, request):
        return [{"id": 1}] if request.query["sha"] in self.statuses else []

    def get_trace(self, request, job):
        return self.log_of(job)
