"""Each button, form and /loopd command, on a small history and a large one.

A real daemon talks to Slack's stand-in on loopback. Slack wants each acknowledged within 3 seconds.
Run: python -m benchmarks.slack
"""

import time
from collections import defaultdict
from statistics import median

from sqlmodel import col

from benchmarks.histories import BUSY_LOOP, MANY, histories
from benchmarks.measure import print_milliseconds
from loopd.clock import now
from loopd.store.tables import Job
from tests.support.slack import AIKO, FakeSlack
from tests.support.team import PAYMENTS, eventually

ROUNDS = 5
COMMANDS = ["status", "approvals", f"pause {BUSY_LOOP}", f"resume {BUSY_LOOP}", "pause", "resume"]


class TimedSlack(FakeSlack):
    def send(self, kind, payload):
        start = time.perf_counter()
        reply = super().send(kind, payload)
        self.acknowledged_in = time.perf_counter() - start
        return reply


class Approver:
    """Does one thing at a time, once the daemon has finished with the last."""

    def __init__(self, team, slack):
        self.team = team
        self.slack = slack
        self.taken = defaultdict(list)

    def command(self, text, expect=""):
        self._timed(f"/loopd {text}", expect, lambda: self.slack.command(AIKO, text))

    def click(self, label, action, expect=""):
        self._wait_for_daemon()
        message = [each for each in self.slack.posted() if action in each.buttons][-1]
        return self._timed(label, expect, lambda: self.slack.click(AIKO, message, action))

    def fill_in(self, label, action, expect, choose=lambda form: {}):
        form = self.click(f"{label}: the form opens", action)
        self._timed(
            f"{label}: it is sent", expect, lambda: self.slack.submit(AIKO, form, "So", **choose(form))
        )

    def _timed(self, label, expect, act):
        self._wait_for_daemon()
        start = time.perf_counter()
        answer = act()
        self.taken[label].append((self.slack.acknowledged_in, time.perf_counter() - start))
        assert not expect or expect in answer, (label, answer)
        return answer

    def _wait_for_daemon(self):
        eventually(
            lambda: not self.team.rows(Job, col(Job.lease).is_not(None) | (col(Job.not_before) <= now()))
        )


def add_loops(team):
    team.loop("refunds", worker=f"{PAYMENTS}; echo \\# $LOOPD_RUN >> payments/refund.py", limits=MANY)
    team.loop("unsure", worker="grep -q Answer: $LOOPD_PROMPT || echo Which? > $LOOPD_QUESTION", limits=MANY)
    team.loop("failing", worker="false", max_attempts=1, limits=MANY)
    team.loop("watch", repo=None, detect="date +%s%N")


def first_finding(form):
    return {"finding": form["blocks"][0]["element"]["options"][0]["value"], "kind": "accepted"}


def one_round(approver):
    for text in COMMANDS:
        approver.command(text)
    approver.command("run refunds Refund it", "has started")
    approver.fill_in("Request changes", "revise", "worker")
    approver.click("Approve", "approve", "Approved")
    approver.command("run refunds Refund it", "has started")
    approver.fill_in("Reject", "reject", "Rejected")
    approver.command("run unsure Pick one", "has started")
    approver.fill_in("Answer", "revise", "worker")
    approver.command("run failing Try it", "has started")
    approver.click("Retry", "retry", "Retried.")
    approver.command("run watch", "Asked for a tick")
    approver.fill_in("Dismiss", "dismiss", "Dismissed as accepted", first_finding)


def measure(team, slack):
    approver = Approver(team, slack)
    slack.messages.clear()
    with team.daemon(slack.env):
        eventually(lambda: slack.sockets)
        for _ in range(ROUNDS):
            one_round(approver)
    figures = {}
    for label, taken in approver.taken.items():
        acknowledged, answered = zip(*taken, strict=True)
        figures[label] = {
            "ack": median(acknowledged),
            "slowest": max(acknowledged),
            "answer": median(answered),
        }
    return figures


if __name__ == "__main__":
    with TimedSlack() as slack, histories(add_loops, **slack.settings()) as teams:
        print_milliseconds({size: measure(team, slack) for size, team in teams.items()})
