"""A loop with one finding, "tea", whose pull request is on a forge that the test drives."""

import json

from loopd.forges import markdown
from loopd.store.tables import StepLog

# It says what it was told, so that a test can read that in the pull request.
WORKER = 'echo "$LOOPD_FINDING $LOOPD_ATTEMPT" | cksum > README.md; sed -n "/^- /,\\$p" "$LOOPD_PROMPT"'


def start(team, people, options=None, **keys):
    keys = {"worker": WORKER, "detect": "cat found", "limits": {"cooldown": "0s"}} | keys
    team.loop(repo=people.clone_url, apply={"pull-request": options or {}}, **keys)
    return report(team, people, 1)


def report(team, people, revision):
    team.write({"found": json.dumps({"key": "tea", "revision": revision}) if revision else ""})
    people.pass_time()
    return team.tick()


def look(team, people):
    people.pass_time()
    return team.tick()


def said(people, number=1):
    return [each for each in people.forge.feedback(number).comments if markdown.is_loopds(each.text)]


def head(people):
    return people.tip(people.pulls()[0].branch)


def workers_run(team):
    return len(team.rows(StepLog, StepLog.role == "worker"))
