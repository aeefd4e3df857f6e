"""All that loopd writes to a forge, through a daemon that is killed as it does so. The forge is the judge.

It is the stand-in for GitLab, since loopd leaves a second between its writes to GitHub.
"""

import json
import re
from pathlib import Path

import pytest

from loopd.engine.gate import decisions
from tests.support.forges.driver import LOOPD
from tests.support.forges.stand_in import Answer, Pull
from tests.support.kills import SEEDS, Storm
from tests.support.team import OWNER

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

EXPECTED = {
    "first push": 3,
    "later push": 2,
    "deletion": 1,
    "opening": 2,
    "description": 2,
    "status": 6,
    "reply": 1,
    "comment": 3,
    "comment on an issue": 2,
    "close": 1,
    "merge": 1,
}
KINDS = {
    r"/merge_requests$": "opening",
    r"/merge_requests/\d+$": "description",
    r"/merge$": "merge",
    r"/discussions/": "reply",
    r"/merge_requests/\d+/notes$": "comment",
    r"/issues/\d+/notes$": "comment on an issue",
    r"/statuses/": "status",
}
WORKER = '{{ echo "$LOOPD_FINDING"; sed -n "/Say which/p" "$LOOPD_PROMPT"; }} > {}.txt'
ASKS_FIRST = 'grep Mondays "$LOOPD_PROMPT" > days.txt || echo "Which days?" > "$LOOPD_QUESTION"'


def watch_writes(people, storm):
    carry_out = people.route

    def route(request):
        if request.method == "GET":
            return carry_out(request)
        kind = next(kind for pattern, kind in KINDS.items() if re.search(pattern, request.path))
        kind = request.body.get("state_event", kind)
        if not storm.before(kind):
            raise Answer(503, {})
        answer = carry_out(request)
        # A comment that is made again would have another mark.
        storm.after(kind, re.sub("<!--.*?-->", "", f"{request.path} {request.body}"))
        return answer

    people.route = route


def report(team, key, revision):
    team.write({f"{key}.new": json.dumps({"key": key, "revision": revision}) if revision else ""})
    (team.root / f"{key}.new").replace(team.root / key)


def pull_of(people, loop):
    return next((each for each in people.all(Pull) if each.branch.startswith(f"loopd/{loop}/")), None)


def said(topic):
    return [each.text for each in topic.of_kind("comment", "line") if each.by == LOOPD]


def gate_on(people, commit):
    status = people.statuses.get(commit, {}).get("loopd/gate")
    return status and status.state


def reviewed_and_merged(team, people):
    report(team, "tea", 1)
    yield lambda: pull_of(people, "tea")
    pull = pull_of(people, "tea")
    people.review(pull.number, "changes-requested", lines=[("tea.txt", 1, "Say which tea.")])
    yield lambda: len(said(pull)) == 2
    head = people.tip(pull.branch)
    assert all(head in text for text in [*said(pull), pull.body])
    people.review(pull.number, "approved")
    people.set_ci(head, "test", "passed")
    yield lambda: pull.state == "merged"
    assert "Say which tea." in people.git("show", "main:tea.txt").stdout
    yield lambda: team.runs("tea")[0].pull_request == "merged"


def revised_and_closed(team, people):
    report(team, "cake", 1)
    yield lambda: pull_of(people, "cake")
    pull = pull_of(people, "cake")
    report(team, "cake", 2)
    yield lambda: said(pull)
    head = people.tip(pull.branch)
    assert (head in said(pull)[0], head in pull.body, gate_on(people, head)) == (True, True, "passed")
    assert json.loads(people.git("show", f"{head}:cake.txt").stdout)["revision"] == "2"
    report(team, "cake", None)
    yield lambda: team.runs("cake")[-1].pull_request == "closed"
    assert (pull.state, people.tip(pull.branch), "closing this" in said(pull)[-1]) == ("closed", "", True)
    assert team.runs("cake")[-1].state == "cancelled"


def asked_on_an_issue(team, people):
    issue = people.topics[people.open_issue("Opening days", "Say when we are open.")]
    people.label(issue.number, "ready")
    yield lambda: said(issue)
    people.comment_on_issue(issue.number, "Mondays.")
    yield lambda: len(said(issue)) == 2
    branch = re.search("`(loopd/days/.*)`", said(issue)[1])[1]
    assert "Mondays." in people.git("show", f"{branch}:days.txt").stdout


def gated(team, people):
    head = people.push("refunds", {"payments/refund.py": "LIMIT = 500\n"})
    people.open_pull("refunds")
    yield lambda: gate_on(people, head) == "pending"
    (run,) = team.runs("gate")
    (approval,) = [each for each in team.pending() if each.run_id == run.id]
    decisions.decide(team.engine, approval.id, OWNER, "approve")
    yield lambda: gate_on(people, head) == "passed"


@pytest.mark.parametrize("hosted", ["gitlab"], indirect=True)
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_on_the_forge_is_lost_or_repeated(team, hosted, tmp_path, seed):
    people = hosted
    team.settings(**people.settings)
    every = {"repo": people.clone_url, "schedule": "every 2s"}
    when_green = {"apply": {"pull-request": {"merge": "when-green"}}, "approval": "sensitive"}
    team.loop("tea", detect="cat tea", worker=WORKER.format("tea"), **when_green, **every)
    team.loop("cake", detect="cat cake", worker=WORKER.format("cake"), apply="pull-request", **every)
    team.loop("days", detect={"issues": "ready"}, worker=ASKS_FIRST, apply="branch", **every)
    team.loop("gate", detect={"pull_requests": True}, apply="status", **every)

    with Storm(team, seed, EXPECTED) as storm:
        storm.watch_pushes(Path(people.git_url))
        watch_writes(people, storm)
        stories = [reviewed_and_merged, revised_and_closed, asked_on_an_issue, gated]
        storm.blow([story(team, people) for story in stories], people.env | {"HOME": str(tmp_path)})
    storm.check()
    assert [run.id for run in team.runs() if run.open or run.state == "failed"] == []
