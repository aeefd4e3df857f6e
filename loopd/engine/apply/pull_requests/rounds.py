"""What an open pull request needs next, and sending its run round again for that."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.engine.apply.pull_requests import ci, endings, feedback
from loopd.engine.apply.pull_requests.feedback import Ask
from loopd.engine.apply.pull_requests.look import Look
from loopd.engine.gate import asking
from loopd.engine.state import approvals, pulls, retries, runs, snapshots
from loopd.git.checkouts import workspace
from loopd.git.proposal import merged, restore
from loopd.store.pull_tables import Pull
from loopd.store.tables import Content, Finding, Proposal, Remark, Run
from loopd.text import plural

MAX_ASKS = 50
"""In one round. The rest make the next."""
WATCH_CI_FOR = timedelta(days=1)


@dataclass
class Need:
    replay: bool = False
    asks: list[Ask] = field(default_factory=list)
    red: list[str] = field(default_factory=list)
    """Objections from CI."""
    is_green: bool = False
    """CI has passed, and nobody's request for changes stands."""
    is_unsettled: bool = False
    """CI may yet say something else."""


def find_need(look: Look) -> Need:
    # After a no or a failure, loopd goes on only if a person asks.
    if look.last_run.id != look.run.id or look.run.state != "applied":
        return Need(asks=feedback.hear(look).asks[:MAX_ASKS])
    with look.claim.engine.db.read() as session:
        proposal = session.get_one(Proposal, look.run.proposal_id)
    assert look.seen
    _, tip = look.remote.fetch(look.seen.base)
    if tip != proposal.base and not _still_fits(look, proposal, tip):
        return Need(replay=True)

    heard = feedback.hear(look)
    verdict = ci.judge(look, proposal.base, tip)
    is_newly_red = verdict.state == "red" and _red_build(look.pull) not in look.pull.heard
    return Need(
        replay=verdict.state == "stale" and not heard.asks,
        asks=heard.asks[:MAX_ASKS],
        red=ci.objections(look, verdict.failed) if is_newly_red else [],
        is_green=verdict.state == "green" and not heard.blocks_merge and not look.seen.is_draft,
        is_unsettled=verdict.state == "pending",
    )


def _still_fits(look: Look, proposal: Proposal, tip: str) -> bool:
    """Whether its base is still in the branch's history, and it merges with the tip."""
    if not look.remote.descends(tip, proposal.base):
        return False
    engine = look.claim.engine
    with engine.db.read() as session:
        bundle = session.get_one(Content, proposal.id).bundle
    with workspace(engine.state / "work", look.remote.objects, tip) as space:
        restore(space, bundle)
        return merged(space, proposal.commit) is not None


def _red_build(pull: Pull) -> str:
    return f"ci:{pull.pushed}"


def meet(session: Session, look: Look, need: Need) -> None:
    pull = session.get_one(Pull, look.pull.id)
    run = session.get_one(Run, look.run.id)
    age = now() - pull.pushed_at
    if need.replay:
        _reopen(session, run)
        runs.schedule(session, run, "replay")
    elif need.asks and look.last_run.id != run.id:
        _keep_for_next_run(session, pull, session.get_one(Run, look.last_run.id), need.asks)
    elif need.asks or need.red:
        _start_round(session, look, pull, run, need)
    elif need.is_green and _merges_when_green(session, look, run):
        pull.seen_green = now()
        runs.schedule(session, run, "apply")
        # A forge may need a moment before it will merge.
        if age < ci.TIME_TO_START:
            pull.next_look = now()
    elif need.is_unsettled and age < WATCH_CI_FOR:
        pull.next_look = now()


def _merges_when_green(session: Session, look: Look, run: Run) -> bool:
    """Both when the run was approved and today."""
    then = snapshots.loop_of(session, run).pull_request
    return then.merge == look.options.merge == "when-green"


def _reopen(session: Session, run: Run) -> None:
    run.intent = False
    run.attempt_limit = run.attempts + snapshots.loop_of(session, run).max_attempts


def _keep_for_next_run(session: Session, pull: Pull, last_run: Run, asks: list[Ask]) -> None:
    """What is pushed is out of date, and the run that was to replace it has ended without a push."""
    for run in (session.get_one(Run, pull.run_id), last_run):
        run.reviews = [*run.reviews, *(each.objection for each in asks)][-MAX_ASKS:]
    pull.heard = [*pull.heard, *(each.id for each in asks)]
    text = (
        f"Run `{last_run.id}` was to remake this pull request, and ended as {last_run.state}. "
        f"I have kept your request for `loopd retry {last_run.id}`, or a new revision."
    )
    for thread in dict.fromkeys(each.thread for each in asks):
        pull.to_answer = [*pull.to_answer, thread]
        pulls.say(session, pull, text, thread)


def _take_up_again(session: Session, pull: Pull, run: Run) -> None:
    """Its last round ended with no push. A failed one's work is kept; a no drops the request too."""
    if run.state == "rejected" and not _was_stopped_at_max_rounds(session, run):
        run.reviews = pull.reviews
        pull.to_answer = []
    has_work = run.proposal_id and retries.holds_work(session, run, snapshots.loop_of(session, run))
    if not (run.state == "failed" and has_work):
        endings.drop_unpushed_work(session, run, pull)
    run.failed_outside = False
    session.get_one(Finding, run.finding_id).quiet = False


def _was_stopped_at_max_rounds(session: Session, run: Run) -> bool:
    asked = approvals.of_run(session, run)
    return bool(asked) and asked[-1].reason == "max-rounds" and asked[-1].state not in ("approved", "revised")


def _start_round(session: Session, look: Look, pull: Pull, run: Run, need: Need) -> None:
    objections = [each.objection for each in need.asks]
    if run.state != "applied":
        _take_up_again(session, pull, run)
        if _was_stopped_at_max_rounds(session, run):
            pull.rounds = look.options.max_rounds
    _reopen(session, run)
    run.feedback = objections + need.red
    run.reviews = [*run.reviews, *objections][-MAX_ASKS:]
    pull.heard = [*pull.heard, *(each.id for each in need.asks)]
    pull.to_answer = [*pull.to_answer, *(each.thread for each in need.asks)]
    if need.red:
        pull.heard = [*pull.heard, _red_build(pull)]
        pull.to_answer = [*pull.to_answer, pulls.CONVERSATION]
    for ask in need.asks:
        if ask.text and ask.text != feedback.NO_WORDS:
            remark = Remark(source="person", origin=run.id, loop=run.loop, text=ask.text)
            remark.proposal_id = run.proposal_id
            remark.path = ask.thread.path
            session.add(remark)
    runs.record(
        session,
        run,
        "pull-request.objected",
        objections=run.feedback,
        proposal=run.proposal_id,
        attempt=run.attempts,
    )

    pull.rounds += 1
    if pull.rounds <= look.options.max_rounds:
        runs.schedule(session, run, "work")
        return
    so_far = plural(pull.rounds - 1, "round")
    pull.rounds = 1
    why = f"After {so_far}, {pull.url} has objections again."
    runs.begin(session, run, "work")
    asking.ask_to_go_on(session, look.config, run, "max-rounds", why)
    pulls.say(session, pull, f"I have been through {so_far} here, and have asked a person whether to go on.")
