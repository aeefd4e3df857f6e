"""Whatever people, clocks and crashes do, a sensitive change lands only with its quorum."""

import contextlib
import random
from datetime import timedelta

import pytest

from loopd.audit.export import verify_log
from loopd.clock import now
from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.errors import LoopdError
from loopd.git.remote import Remote
from loopd.store.tables import Approval, Job, Proposal
from tests.support.team import crash

PEOPLE = ["U1", "U2", "U3", "U4"]
WORKER = 'mkdir -p payments; echo "refund $LOOPD_RUN $LOOPD_ATTEMPT" >> payments/ledger.py'
LEDGER = "payments/ledger.py"


class World:
    """Keeps its own book of who said yes to which content, apart from loopd's."""

    def __init__(self, team, shop, monkeypatch, dice):
        self.team, self.shop, self.monkeypatch, self.dice = team, shop, monkeypatch, dice
        self.yes, self.seen, self.landed, self.paused, self.lapsed = {}, set(), 0, False, set()
        self.seen.add(shop.commit({LEDGER: "top\n" + "-\n" * 9}))
        shop.git("checkout", "-q", "--detach")
        self.seen |= set(shop.git("rev-list", "main").split())
        team.loop(worker=WORKER, branch="main", apply=dice.choice(["merge", "branch"]), approval="sensitive")
        self.edit_approvers()

    def edit_approvers(self):
        self.who, self.quorum = self.dice.sample(PEOPLE, 3), self.dice.choice([1, 2, 2])
        self.team.settings(
            approvers={"default": {"who": PEOPLE}, "payments": {"who": self.who, "quorum": self.quorum}}
        )
        activate(self.team.engine)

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
        if choice == "approve" and approval.state == "pending" and approval.id not in self.lapsed:
            proposal = self.team.rows(Proposal, Proposal.id == approval.proposal_id)[0]
            content = self.shop.git("show", f"{proposal.base}:{LEDGER}"), approval.run_id, proposal.attempt
            self.yes.setdefault(content, set()).add(person)
        with contextlib.suppress(LoopdError):
            decisions.decide(self.team.engine, approval.id, Voter(slack=person), choice, "Because")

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
        self.paused, self.landed = False, 0
        for _ in range(100):
            if not self.landed:
                self.click() if self.team.pending() else self.go_on()
                self.check()

    def check(self):
        for commit in set(self.shop.git("rev-list", "--branches").split()) - self.seen:
            _, run, attempt = self.shop.git("show", f"{commit}:{LEDGER}").split("\n")[-1].split()
            agreed = self.yes.get((self.shop.git("show", f"{commit}^:{LEDGER}"), run, int(attempt)), set())
            assert len(agreed & set(self.who)) >= self.quorum and not self.paused
            self.seen.add(commit)
            self.landed += 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_nothing_sensitive_lands_without_its_quorum(team, shop, monkeypatch, seed):
    dice = random.Random(seed)
    world = World(team, shop, monkeypatch, dice)
    weights = {
        "click": 12,
        "go_on": 5,
        "move_base": 2,
        "restart": 3,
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
