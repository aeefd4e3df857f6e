"""One look at one pull request: how it stands, what waits to be said on it, and what it needs next."""

from datetime import timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.engine.apply.pull_requests import endings, leftovers, replies, rounds
from loopd.engine.apply.pull_requests.look import Look
from loopd.engine.state import holds, snapshots
from loopd.engine.state.jobs import Claim
from loopd.errors import Refused
from loopd.forges import forge, hosting
from loopd.store.pull_tables import Pull, Reply
from loopd.store.tables import Finding, Run
from loopd.store.words import LIVE

LOOK_EVERY = timedelta(hours=1)


def follow_job(claim: Claim) -> None:
    with claim.waiting_on_remote():
        leftovers.clear(claim)
        look = _begin(claim)
        if look:
            _take_in(look)
    need = None
    if look and look.is_in_loopds_hands:
        with claim.waiting_on_remote():
            need = rounds.find_need(look)
    with claim.commit() as session:
        if look and need and _is_as_it_was(session, look):
            rounds.meet(session, look, need)


def _begin(claim: Claim) -> Look | None:
    """None while the forge is not known to have it."""
    engine = claim.engine
    with engine.db.read() as session:
        config = engine.config(session)
        pull = session.get_one(Pull, claim.job.subject)
        run = session.get_one(Run, pull.run_id)
        last_run = session.get_one(Run, session.get_one(Finding, pull.finding_id).last_run)
        is_held = holds.reason(session, config, pull.loop) is not None
    if not pull.url:
        return None
    host = hosting.require(pull.repo, config.settings)
    number = forge.number_in(pull.url)
    remote = engine.remote(pull.repo, claim.stop)
    return Look(claim, config, host, remote, pull, run, last_run, number, host.get(number), is_held)


def _take_in(look: Look) -> None:
    state = look.seen.state if look.seen else "closed"
    # From git: the forge's API shows a push a moment late.
    tip = look.remote.tip(look.pull.branch)[1] if state == "open" else None
    _notice_a_persons_push(look, tip)
    if state == "open" and not look.pull.taken_over and _is_retargeted(look):
        with look.claim.transaction() as session:
            look.pull = session.get_one(Pull, look.pull.id)
            endings.hand_over(session, look.config, look.pull, endings.RETARGETED)
    if look.seen and not look.is_held:
        replies.post_waiting(look)
    is_to_close = look.pull.closing and look.pull.state == "open" and state != "merged"
    if is_to_close and not look.is_held and _close(look):
        state = "closed"

    with look.claim.transaction() as session:
        pull = session.get_one(Pull, look.pull.id)
        endings.take_state(session, look.config, pull, state)
        pull.next_look = now()
        if not look.is_held:
            pull.next_look += LOOK_EVERY
        look.is_in_loopds_hands = _is_as_it_was(session, look)


def _notice_a_persons_push(look: Look, tip: str | None) -> None:
    before = look.pull
    if tip in (None, before.pushed, before.pushing):
        return
    with look.claim.transaction() as session:
        look.pull = session.get_one(Pull, before.id)
        # Its run may have pushed since the row was read.
        if tip not in (look.pull.pushed, look.pull.pushing):
            endings.hand_over(session, look.config, look.pull, endings.PUSHED_TO)


def _is_retargeted(look: Look) -> bool:
    """Nobody has approved it for that branch, and no replay would make it fit there."""
    assert look.seen and look.run.branch
    if look.seen.base == look.run.branch:
        return False
    with look.claim.engine.db.read() as session:
        names_its_branch = bool(snapshots.loop_of(session, look.run).branch)
    return names_its_branch or look.seen.base != look.remote.successor(look.run.branch, look.run.base)


def _close(look: Look) -> bool:
    """Each step is safe to repeat. False if it holds a person's work, and so stays."""
    pull = look.pull
    is_open = look.seen is not None and look.seen.state == "open"
    if pull.taken_over:
        if is_open:
            replies.post(look, [Reply(f"{pull.id}-left", f"{pull.closing} This may no longer be needed.")])
        return False
    if is_open:
        replies.post(look, [Reply(f"{pull.id}-closed", f"{pull.closing} So I am closing this.")])
        look.host.close(look.number)
    try:
        leftovers.delete_branch(look.remote, pull)
    except Refused as refusal:
        look.tell_of(refusal)
    return True


def _is_as_it_was(session: Session, look: Look) -> bool:
    """Whether it is open at the commit that was looked at, and no run has anything else to do."""
    pull = session.get_one(Pull, look.pull.id)
    finding = session.get_one(Finding, pull.finding_id)
    run = session.get_one(Run, finding.last_run)
    return (
        pull.state == "open"
        and pull.pushed == look.pull.pushed
        and not (pull.taken_over or pull.closing or finding.wanted)
        and run.state not in LIVE
        and (run.id, run.state) == (look.last_run.id, look.last_run.state)
        and holds.reason(session, look.claim.engine.config(session), pull.loop) is None
    )
