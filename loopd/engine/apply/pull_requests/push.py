"""`apply: pull-request`: push the proposal, and open or remake its finding's one pull request."""

from collections.abc import Callable

from sqlmodel import Session

from loopd.clock import now
from loopd.engine.apply import branch, landing
from loopd.engine.apply.pull_requests import description, endings, leftovers, merging
from loopd.engine.apply.status import GATE_STATUS, passed, set_again
from loopd.engine.apply.target import target_branch
from loopd.engine.open_run import OpenRun
from loopd.engine.state import jobs, notices, pulls, runs
from loopd.errors import Refused, Unavailable
from loopd.forges import forge, hosting
from loopd.forges.forge import Forge
from loopd.forges.markdown import harmless
from loopd.forges.values import PullRequest
from loopd.store.pull_tables import Pull
from loopd.store.tables import Run
from loopd.store.words import LIVE


def land(opened: OpenRun) -> None:
    assert opened.proposal
    host = hosting.require(opened.run.repo, opened.config.settings)
    leftovers.wait_until_cleared(opened.claim, opened.run.finding_id)
    with opened.claim.engine.db.read() as session:
        pull = pulls.open_for(session, opened.run.finding_id)
    seen = _on_the_forge(host, pull) if pull else None
    if pull and (seen.state != "open" if seen else pull.url):
        _ended_meanwhile(opened, pull, seen)
    elif pull and seen and seen.base != opened.run.branch and seen.base != target_branch(opened):
        _hand_over(opened, pull, endings.RETARGETED)
    elif pull and seen and merging.is_due(pull, opened.proposal.commit):
        merging.merge(opened, host, pull, seen)
    elif pushed := _push(opened, pull):
        _publish(opened, host, pushed, seen)


def _on_the_forge(host: Forge, pull: Pull) -> PullRequest | None:
    if pull.url:
        return host.get(forge.number_in(pull.url))
    return host.find(pull.branch, pull.created)


def _ended_meanwhile(opened: OpenRun, pull: Pull, seen: PullRequest | None) -> None:
    """That settles the run that pushed to it. A later revision's run goes on, to open its own."""
    with opened.finishing() as session:
        pull = session.get_one(Pull, pull.id)
        if seen and not pull.url:
            endings.adopt(session, pull, seen)
        endings.take_state(session, opened.config, pull, seen.state if seen else "closed")
        if opened.run.state in LIVE:
            opened.run.intent = False
            runs.schedule(session, opened.run, "apply")


def _hand_over(opened: OpenRun, pull: Pull, why: str) -> None:
    with opened.finishing() as session:
        endings.hand_over(session, opened.config, session.get_one(Pull, pull.id), why)


def _push(opened: OpenRun, pull: Pull | None) -> Pull | None:
    """Only over the commit that loopd pushed last. None if the job has ended."""
    remote = opened.runner.remote
    assert remote and opened.proposal
    commit = opened.proposal.commit
    tip = remote.tip(pull.branch)[1] if pull else None
    if pull and (pull.taken_over or tip not in (None, pull.pushed, pull.pushing)):
        _hand_over(opened, pull, endings.PUSHED_TO)
        return None
    if not landing.begin(opened):
        return None

    with opened.saving() as session:
        pull = session.get_one(Pull, pull.id) if pull else _new_pull(session, opened.run)
        pull.pushed = tip or ""
        pull.pushing = commit
    if tip != commit and not remote.push(opened.space.git, commit, pull.branch, expect=tip or ""):
        raise Unavailable(f"The branch {pull.branch} moved just as loopd pushed to it.")
    return pull


def _new_pull(session: Session, run: Run) -> Pull:
    pull = Pull(
        loop=run.loop,
        repo=run.repo,
        finding_id=run.finding_id,
        run_id=run.id,
        branch=branch.name_for(run),
        created=run.created,
    )
    session.add(pull)
    return pull


def _publish(opened: OpenRun, host: Forge, pull: Pull, seen: PullRequest | None) -> None:
    """Each step is safe to repeat."""
    title = description.title(opened)
    body = description.body(opened)
    refusals = []
    if seen:
        try:
            _describe(host, pull, seen.number, title, body)
        except Refused as refusal:
            refusals.append(f"Its description could not be set. {refusal}")
            title = pull.title
            body = pull.description
    else:
        draft = opened.loop.pull_request.draft
        assert opened.run.branch
        seen = forge.ensure(host, pull.branch, pull.created, opened.run.branch, title, body, draft)
    refusals += _decorate(opened, host, pull, seen.number)
    with opened.finishing() as session:
        pull = session.get_one(Pull, pull.id)
        pull.title = title
        pull.description = body
        _record(session, opened, pull, seen.url, refusals)


def _describe(host: Forge, pull: Pull, number: int, title: str, body: str) -> None:
    """Keeps what people have written. That is read afresh, since the push took time."""
    shown = host.get(number)
    if shown is None:
        return
    if shown.title != pull.title:
        title = shown.title
    body = description.around_edits(shown.body, pull.description, body)
    if (title, body) != (shown.title, shown.body):
        host.update(number, title, body)


def _decorate(opened: OpenRun, host: Forge, pull: Pull, number: int) -> list[str]:
    """Gives what the forge refused. None of it is worth the pull request."""
    options = opened.loop.pull_request
    extras: dict[str, Callable[[], None]] = {
        f"The status {GATE_STATUS}": lambda: _show_the_gate(host, pull, opened.run)
    }
    if options.labels and not pull.url:
        extras["Its labels"] = lambda: host.add_labels(number, options.labels)
    if options.reviewers and not pull.url:
        logins = [opened.config.settings.forge_login(name) for name in options.reviewers]
        extras["Its reviewers"] = lambda: host.request_reviews(number, logins)
    refusals = []
    for name, add in extras.items():
        try:
            add()
        except Refused as refusal:
            refusals.append(f"{name} could not be set. {refusal}")
    return refusals


def _show_the_gate(host: Forge, pull: Pull, run: Run) -> None:
    was_there_already = pull.pushed == pull.pushing
    if was_there_already:
        set_again(host, pull.pushing, passed(run))
    else:
        host.set_status(pull.pushing, passed(run))


def _record(session: Session, opened: OpenRun, pull: Pull, url: str, refusals: list[str]) -> None:
    run = opened.run
    proposal = opened.proposal
    assert proposal
    if not pull.url:
        text = "\n".join([url, *refusals])
        title = f"{run.loop} opened a pull request: {run.title}"
        notices.send(session, opened.config, title, text, loop=run.loop, run=run.id)
    elif pull.run_id != run.id:
        _take_over_from_last_run(session, pull, proposal.commit)
    else:
        pulls.answer(session, pull, f"I pushed {proposal.commit}.\n\n{harmless(proposal.summary)}".strip())
    pull.url = url
    pull.run_id = run.id
    pull.pushed = proposal.commit
    pull.pushing = ""
    pull.reviews = run.reviews
    pull.pushed_at = now()
    pull.seen_green = None
    pull.target_seen = proposal.base
    pull.next_look = now()
    run.pull_request = "open"
    if pull.closing:
        pulls.follow(session, pull)
    landing.record_result(session, opened, url, " ".join(refusals))
    jobs.enqueue(session, "watch", run.loop, run.loop, now() + endings.WATCH_EVERY)


def _take_over_from_last_run(session: Session, pull: Pull, commit: str) -> None:
    session.get_one(Run, pull.run_id).open = False
    pull.rounds = 0
    pull.to_answer = [*pull.to_answer, pulls.CONVERSATION]
    pulls.answer(session, pull, f"I remade this pull request as {commit}, for a new run on its finding.")
