"""Whatever happens: one pull request, no commit lost, no answer twice, and nothing past the gate."""

import contextlib
import json
import random
import re
from collections import Counter

import pytest

from loopd.clock import now
from loopd.engine.gate import decisions
from loopd.engine.handlers import HANDLERS, perform
from loopd.engine.state import jobs, ticks
from loopd.forges.github import GitHub
from loopd.git.remote import Remote
from loopd.store.tables import Job, Proposal
from tests.support.team import OWNER, Crash

# Each proposal is sensitive, and unlike any other.
WORKER = 'mkdir -p payments; echo "refund $LOOPD_RUN $LOOPD_ATTEMPT" > payments/ledger.py'
EFFECTS = [(Remote, "push"), (GitHub, "create"), (GitHub, "comment"), (GitHub, "reply"), (GitHub, "close")]


class World:
    """Judges from the forge's side."""

    def __init__(self, team, people, monkeypatch, dice):
        self.team, self.people, self.monkeypatch, self.dice = team, people, monkeypatch, dice
        self.revision, self.approved, self.by_hand, self.asked = 1, set(), {}, Counter()
        options = {"max_rounds": 3}
        limits = {"cooldown": "0s", "runs_per_day": 100}
        team.loop(
            repo=people.clone_url,
            detect="cat found",
            worker=WORKER,
            apply={"pull-request": options},
            limits=limits,
        )
        self.tick()

    def open_pull(self):
        return next((each for each in self.people.pulls() if each.state == "open"), None)

    def tick(self):
        self.people.pass_time()
        self.team.write(
            {"found": json.dumps({"key": "a", "revision": self.revision}) if self.revision else ""}
        )
        self.team.tick()

    def approve(self):
        for approval in self.team.pending():
            if approval.reason != "max-rounds":
                self.approved.add(self.team.rows(Proposal, Proposal.id == approval.proposal_id)[0].commit)
            decisions.decide(self.team.engine, approval.id, OWNER, "approve")
        self.kill() if self.dice.random() < 0.4 else self.team.work()

    def revise(self):
        self.revision = self.dice.choice([None, *[self.dice.random()] * 4])

    def review(self):
        if pull := self.open_pull():
            self.asked[pull.number] += 1
            if self.dice.random() < 0.5:
                self.people.comment(pull.number, "/loopd Again.")
            else:
                self.people.review(pull.number, "changes-requested", lines=[("payments/ledger.py", 1, "No.")])

    def ci(self):
        if pull := self.open_pull():
            self.people.set_ci(self.people.tip(pull.branch), "test", self.dice.choice(["failed", "passed"]))

    def push_by_hand(self):
        if pull := self.open_pull():
            self.by_hand[pull.branch] = self.people.push(pull.branch, {"mine.txt": str(self.dice.random())})

    def move_base(self):
        path = self.dice.choice(["payments/ledger.py", "other.txt"])
        self.people.push("main", {path: str(self.dice.random())})

    def close(self):
        if pull := self.open_pull():
            self.people.close(pull.number)

    def kill(self):
        """Do the jobs one by one, and die just before or after one kind of effect."""
        team, after = self.team, self.dice.random() < 0.7
        owner, name = self.dice.choice(EFFECTS)
        real = getattr(owner, name)

        def dying(*args, **options):
            if after:
                real(*args, **options)
            raise Crash

        ticks.fire(team.engine, "job", "test")
        with self.monkeypatch.context() as patch, contextlib.suppress(Crash):
            patch.setattr(owner, name, dying)
            while due := team.rows(Job, Job.not_before <= now(), Job.lease.is_(None)):
                perform(jobs.take(team.engine, [due[0].id])[0], HANDLERS[due[0].kind])
        with team.engine.db.write() as session:
            for job in team.rows(Job, Job.lease.is_not(None)):
                session.get(Job, job.id).lease_until = jobs.AT_ONCE

    def check(self):
        pulls = self.people.pulls()
        assert len([each for each in pulls if each.state == "open"]) <= 1
        assert len({each.branch for each in pulls}) == len(pulls)
        branches = self.people.branches()
        assert self.by_hand.items() <= branches.items()
        assert set(branches.values()) <= self.approved | set(self.by_hand.values())

    def check_answers(self):
        for pull in self.people.pulls():
            comments = self.people.forge.feedback(pull.number).comments
            answers = Counter(
                (each.place and each.place.thread, re.sub("<!--.*", "", each.text))
                for each in comments
                if re.match("I pushed|I remade|Someone has|What this", each.text)
            )
            assert max(answers.values(), default=0) <= 1
            in_threads = Counter(thread for thread, _ in answers if thread)
            assert max(in_threads.values(), default=0) <= 1
        assert not [run.detail for run in self.team.runs() if run.state == "failed"]
        assert not self.team.rows(Job, Job.failures > 0)


WEIGHTS = {
    "tick": 8,
    "approve": 9,
    "review": 4,
    "ci": 3,
    "revise": 2,
    "move_base": 2,
    "kill": 3,
    "push_by_hand": 0.5,
    "close": 0.7,
}


@pytest.mark.slow
@pytest.mark.parametrize("hosted", ["github"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_a_finding_has_one_pull_request_and_each_push_passed_the_gate(team, people, monkeypatch, seed):
    dice = random.Random(seed)
    world = World(team, people, monkeypatch, dice)
    for action in ["approve", *dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=45), "tick"]:
        getattr(world, action)()
        world.check()
    world.check_answers()
    assert people.pulls()
