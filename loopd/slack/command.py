"""/loopd."""

from functools import partial

from sqlmodel import col, select

from loopd.engine import by_hand, control
from loopd.engine.context import Engine
from loopd.engine.gate import quorum
from loopd.engine.queries import next_steps, status
from loopd.engine.state import ticks
from loopd.errors import Refused
from loopd.slack import card, people
from loopd.slack.api import Json, connect
from loopd.slack.blocks import Line, bold, link, short, some
from loopd.store.slack_tables import SlackMessage
from loopd.store.tables import Run
from loopd.text import both_ends, plural

LISTED = 20
USAGE = "Use /loopd status, approvals, run loop [text], retry id, pause [loop] or resume [loop]."


def obey(engine: Engine, payload: Json) -> list[Line]:
    verb, *rest = payload["text"].split() or ["status"]
    verb = verb.lower()
    if verb in ("pause", "resume") and len(rest) <= 1:
        person = approver(engine, payload["user_id"], f"{verb} loops")
        said = control.set_paused(engine, rest[0] if rest else None, verb == "pause", person)
        return [[short(said, 2000)]]
    if verb == "run" and rest:
        person = approver(engine, payload["user_id"], "run loops")
        text = "".join(payload["text"].split(maxsplit=2)[2:])
        return _run(engine, rest[0], _as_typed(text), person)
    if verb == "retry" and len(rest) == 1:
        run = control.retry(engine, rest[0], approver(engine, payload["user_id"], "retry a run"))
        return [[f"Retried. {retried(run)}"]]
    people.voter(engine.config().settings, payload["user_id"], None)
    reports = {"status": _status, "approvals": _approvals}
    return reports[verb](engine) if verb in reports and not rest else [[USAGE]]


def retried(run: Run | None) -> str:
    return f"Run {run.id} takes it up." if run else "Its finding has closed, so nothing runs."


def approver(engine: Engine, user: str, deed: str) -> str:
    return quorum.name(engine.config().settings, approving_voter(engine, user, deed))


def approving_voter(engine: Engine, user: str, deed: str) -> quorum.Voter:
    """Someone who is listed for any domain. Raises Refused for anyone else.

    No failing group lookup can keep someone who is listed by name from stopping a loop.
    """
    settings = engine.config().settings
    voter = people.voter(settings, user, None)
    allowed = partial(quorum.may_decide, settings, list(settings.approvers))
    if not allowed(voter):
        voter = people.voter(settings, user, settings.approvers)
    if not allowed(voter):
        raise Refused(f"Only a listed approver may {deed}.")
    return voter


def _as_typed(text: str) -> str:
    """Slack sends these three as entities."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _run(engine: Engine, loop: str, text: str, person: str) -> list[Line]:
    if not text:
        ticks.fire(engine, loop, person)
        return [[f"Asked for a tick of {loop}."]]
    opened = by_hand.ask(engine, loop, text, person)
    with engine.db.read() as session:
        steps = next_steps.of_findings(session, engine.config(session), opened)
    lines: list[Line] = []
    for finding in opened[:LISTED]:
        if finding.last_run:
            lines.append([f"Run {finding.last_run} of {loop} has started."])
        elif finding.id in steps:
            lines.append([short(steps[finding.id].sentence, 400)])
    return lines


def _status(engine: Engine) -> list[Line]:
    found = status.status(engine)
    paused = " · all paused" if found.paused else ""
    spend = f"today {plural(found.spend.runs, 'run')} and {plural(found.spend.tokens, 'token')}"
    loops = [
        f"• {each.name}: {each.health}, {plural(each.open_runs, 'open run')}. "
        + both_ends(f"{each.detail} {each.meanwhile}", 190)
        for each in sorted(found.loops, key=lambda each: each.health == "ok")
    ]
    wrong = [f"⚠️ {each}" for each in (*found.errors, *found.warnings)]
    head = f"{plural(len(loops), 'loop')}{paused} · {plural(found.approvals, 'approval')} waiting · {spend}"
    return [[bold(head)], *([line] for line in some(wrong, 5, 400) + some(loops, LISTED, 250))]


def _approvals(engine: Engine) -> list[Line]:
    waiting, home = status.pending(engine, LISTED + 1), connect(engine.config().settings).me["url"]
    with engine.db.read() as session:
        about = col(SlackMessage.subject).in_([each.approval.id for each in waiting])
        pages = {
            sent.subject: f"{home}archives/{sent.channel_id}/p{sent.ts.replace('.', '')}"
            for sent in session.exec(select(SlackMessage).where(about))
            if sent.ts
        }
    lines: list[Line] = []
    for each in waiting[:LISTED]:
        key, what, needs = each.approval.id, card.title(each.run, 120), card.progress(each.needs, 80)
        lines.append(["• ", link(pages[key], key) if key in pages else key, f" {what} ({needs})"])
    more = ["…and more: `loopd approvals` lists them all."] * (len(waiting) > LISTED)
    return [*lines, more] if lines else [["Nothing waits for a person."]]
