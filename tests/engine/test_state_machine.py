"""Whatever people, clocks and crashes do, a sensitive change lands only with its quorum.

It never lands unchecked, over an objection that was not shown, or with what a forced push removed.
The vote of someone who left before the quorum completed does not count, nor does a classifier's silence.
"""

import contextlib
import random
import shutil
from datetime import timedelta

import pytest

from loopd.audit.export import verify_log
from loopd.clock import now
from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.errors import LoopdError, Unavailable
from loopd.git.remote import Remote
from loopd.store.tables import Approval, Job, Proposal, Vote
from tests.support.team import crash

PEOPLE = ["U1", "U2", "U3", "U4"]
WORKER = 'mkdir -p payments; echo "refund $LOOPD_RUN $LOOPD_ATTEMPT" >> payments/ledger.py'
LEDGER = "payments/ledger.py"
# Each notes what it saw, and objects to the attempts in its own share.
JUDGE = 'echo "{name} $LOOPD_RUN $LOOPD_ATTEMPT" >> {book}; test $((LOOPD_ATTEMPT % {share})) = 0'
# A classifier is given nothing but the diff. Where it would object, it gives no answer.
FROM_DIFF = 'set -- $(grep "^+refund" "$LOOPD_DIFF" | tail -n 1); LOOPD_RUN=$2; LOOPD_ATTEMPT=$3; '
# It is never called: nothing here delivers notices.
SLACK = {"channel": "C1", "api_url": "http://127.0.0.1:9/"}


class World:
    """Keeps its own book of who said yes to which content, apart from loopd's."""

    def __init__(self, team, shop, monkeypatch, dice, apply):
        self.team, self.shop, self.monkeypatch, self.dice = team, shop, monkeypatch, dice
        self.yes, self.seen, self.landed, self.paused, self.lapsed = {}, set(), 0, False, set()
        self.seen.add(shop.commit({LEDGER: "top\n" + "-\n" * 9}))
        shop.git("checkout", "-q", "--detach")
        self.seen |= set(shop.git("rev-list", "main").split())
        self.shown, self.removed, self.book = {}, set(), team.root / "book"
        self.shares = {"check": dice.choice([2, 3]), "reviewer": dice.choice([1, 3]), "classifier": 3}
        self.gone, self.slack_is_down = None, False
        self.judges = {
            name: JUDGE.format(name=name, book=self.book, share=share) for name, share in self.shares.items()
        }
        team.loop(
            worker=WORKER,
            checks=[self.judges["check"]],
            reviewer=self.judges["reviewer"],
            classifier={"run": FROM_DIFF + self.judges["classifier"]},
            max_attempts=1,
            branch="main",
            apply=apply,
            approval="sensitive",
        )
        self.edit_approvers()

    def edit_approvers(self):
        self.who, self.quorum = self.dice.sample(PEOPLE, 3), self.dice.choice([1, 2, 2])
        self.team.settings(
            slack=SLACK,
            approvers={"default": {"who": PEOPLE}, "payments": {"who": self.who, "quorum": self.quorum}},
        )
        activate(self.team.engine)

    def leave(self):
        """The latest voter goes, and whoever went before comes back."""
        voted = [vote.slack for vote in self.team.rows(Vote)]
        self.gone = voted[-1] if voted else None

    def upset_slack(self):
        self.slack_is_down = self.dice.random() < 0.5

    def is_active(self, user):
        """The world is loopd's directory of people."""
        if self.slack_is_down:
            raise Unavailable("Slack is down.")
        return user != self.gone

    def edit_policy(self):
        self.team.policy(domains={"legal": {"paths": [f"LICENSE-{self.dice.random()}"]}})

    def click(self):
        if not (asked := self.team.rows(Approval, order=Approval.created)):
            return
        approval = asked[-1] if self.dice.random() < 0.85 else self.dice.choice(asked)
        person, choice = (
            self.dice.choice(PEOPLE),
            self.dice.choices(["approve", "reject", "revise"], [14, 1, 1])[0],
        )
        if person == self.gone:
            return
        content = None
        if approval.reason == "unknown-outcome" and choice == "approve":
            choice = "again"
        if choice == "approve" and approval.state == "pending" and approval.id not in self.lapsed:
            proposal = self.team.rows(Proposal, Proposal.id == approval.proposal_id)[0]
            content = self.shop.git("show", f"{proposal.base}:{LEDGER}"), approval.run_id, proposal.attempt
            self.yes.setdefault(content, set()).add(person)
            for objection in proposal.objections:
                self.shown.setdefault((content, objection.source), set()).add(person)
        with contextlib.suppress(LoopdError):
            decisions.decide(self.team.engine, approval.id, Voter(slack=person), choice, "Because", self)
        if content and not self.team.pending():
            self.yes[content].discard(self.gone)

    def expire(self):
        with self.team.engine.db.write() as session:
            for approval in self.team.pending():
                session.get(Approval, approval.id).expires = now() - timedelta(seconds=1)
                self.lapsed.add(approval.id)

    def move_base(self):
        self.shop.git("checkout", "-q", "main")
        path = self.dice.choice([LEDGER, "README.md"])
        rest = (self.shop.path / path).read_text().partition("\n")[2]
        self.seen.add(self.shop.commit({path: f"{self.dice.random()}\n{rest}".encode()}))
        self.shop.git("checkout", "-q", "--detach")

    def leak(self):
        self.shop.git("checkout", "-q", "main")
        self.seen.add(self.shop.commit({"dump.sql": str(self.dice.random())}))
        self.shop.git("checkout", "-q", "--detach")

    def rewrite_base(self):
        """Make main one new commit without the leak."""
        self.removed |= set(self.shop.git("rev-list", "main").split())
        self.shop.git("checkout", "-q", "--orphan", "clean", "main")
        self.shop.git("rm", "-qf", "--ignore-unmatch", "dump.sql")
        self.seen.add(self.shop.commit({}, f"Clean {self.dice.random()}"))
        self.shop.git("branch", "-M", "main")
        self.shop.git("checkout", "-q", "--detach")
        if self.dice.random() < 0.5:
            shutil.rmtree(self.team.root / ".loopd/mirrors", ignore_errors=True)

    def pause(self):
        self.paused = not self.paused and self.dice.random() < 0.5
        control.set_paused(self.team.engine, "job", self.paused, "test")

    def restart(self):
        if self.team.rows(Job, Job.kind == "apply", Job.not_before <= now(), Job.lease.is_(None)):
            with contextlib.suppress(pytest.fail.Exception):
                crash(self.team, self.monkeypatch, Remote, "push", after=self.dice.random() < 0.5)
        self.team.engine.db.engine.dispose()
        del self.team.engine

    def go_on(self):
        self.team.work() if self.paused else self.team.tick()

    def see_one_through(self):
        """From any state, people who agree can still land a change."""
        control.set_paused(self.team.engine, "job", False, "test")
        self.paused, self.landed, self.gone, self.slack_is_down = False, 0, None, False
        for _ in range(100):
            if not self.landed:
                self.click() if self.team.pending() else self.go_on()
                self.check()

    def is_quorum(self, people):
        return len(people & set(self.who)) >= self.quorum

    def check(self):
        for commit in set(self.shop.git("rev-list", "--branches").split()) - self.seen:
            _, run, attempt = self.shop.git("show", f"{commit}:{LEDGER}").split("\n")[-1].split()
            content = self.shop.git("show", f"{commit}^:{LEDGER}"), run, int(attempt)
            assert self.is_quorum(self.yes.get(content, set())) and not self.paused
            for name, share in self.shares.items():
                assert f"{name} {run} {attempt}" in self.book.read_text().splitlines()
                assert int(attempt) % share == 0 or self.is_quorum(self.shown.get((content, name), set()))
            assert self.removed.isdisjoint(self.shop.git("rev-list", commit).split())
            assert self.shop.git("diff", "--name-only", f"{commit}^", commit) == LEDGER
            self.seen.add(commit)
            self.landed += 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_nothing_sensitive_lands_without_its_quorum(team, shop, monkeypatch, seed):
    dice = random.Random(seed)
    world = World(team, shop, monkeypatch, dice, ["branch", "merge"][seed % 2])
    weights = {
        "click": 12,
        "go_on": 5,
        "move_base": 2,
        "leak": 1,
        "rewrite_base": 2,
        "restart": 3,
        "leave": 4,
        "upset_slack": 1,
        "edit_approvers": 1,
        "edit_policy": 1,
        "expire": 0.5,
        "pause": 1,
    }
    for action in dice.choices(list(weights), list(weights.values()), k=90):
        getattr(world, action)()
        world.check()
    world.see_one_through()
    assert world.landed
    with team.engine.db.read() as session:
        verify_log(session, [])
