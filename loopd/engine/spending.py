"""What a job's agents may spend, and charging them as they do."""

from dataclasses import dataclass

from sqlmodel import Session

from loopd.engine.context import Engine
from loopd.engine.state import budgets, notices
from loopd.engine.state.jobs import Wait
from loopd.steps.task import NOTHING, Amount
from loopd.store import facts
from loopd.store.tables import Run
from loopd.text import one_line


class OverBudget(Exception):
    """The run has passed `dollars_per_run`. The message is for the person who is asked."""


@dataclass
class Account:
    engine: Engine
    loop: str
    run_id: str | None
    paid: Amount = NOTHING
    """By this job."""

    def allowance(self) -> Amount:
        """What the next step may spend. If that is nothing, raises OverBudget, or Wait for tomorrow."""
        with self.engine.db.read() as session:
            config = self.engine.config(session)
            run = self._run(session)
            if run and budgets.dollars_left_for(config, run) <= 0:
                limit = config.loop(self.loop).limits.dollars_per_run
                raise OverBudget(
                    f"It has cost ${run.dollars:,.2f}, and limits.dollars_per_run is ${limit:,.2f}. "
                    "Its work is kept."
                )
            left = self._left(session)
        if left.dollars <= 0:
            detail = "Today's dollars are spent (limits.dollars_per_day)."
            raise Wait("budget", detail, budgets.tomorrow(config))
        if left.tokens <= 0:
            detail = "Today's tokens are spent (limits.tokens_per_day)."
            raise Wait("budget", detail, budgets.tomorrow(config))
        return left

    def pay(self, amount: Amount) -> Amount:
        """As a step goes, so that steps that run at once share a budget, and a crash forgets nothing.

        It is outside the job's lease: the money is spent whether or not the job's result will count.
        """
        with self.engine.db.write() as session:
            config = self.engine.config(session)
            budgets.charge(session, config, self.loop, tokens=int(amount.tokens), dollars=amount.dollars)
            if run := self._run(session):
                run.dollars += amount.dollars
            left = self._left(session)
        self.paid += amount
        return left

    def report_unpriced(self, session: Session, models: list[str]) -> None:
        """People hear of each model once."""
        config = self.engine.config(session)
        budgets.charge(session, config, self.loop, unpriced=1)
        known = facts.get(session, "unpriced", [])
        new = sorted({one_line(model, 100) for model in models} - set(known))
        facts.put(session, "unpriced", known + new)
        for model in new:
            fix = "It is priced high, so budgets run out early. Give its price under `prices` in loopd.yaml."
            notices.send(session, config, f"The price of {model} is not known", fix, loop=self.loop)

    def _run(self, session: Session) -> Run | None:
        return session.get_one(Run, self.run_id) if self.run_id else None

    def _left(self, session: Session) -> Amount:
        config = self.engine.config(session)
        dollars = budgets.dollars_left(session, config, self.loop)
        if run := self._run(session):
            dollars = min(dollars, budgets.dollars_left_for(config, run))
        return Amount(budgets.tokens_left(session, config, self.loop), dollars)
