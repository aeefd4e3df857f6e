"""An approval's message: enough to decide at a glance, and afterwards what was decided."""

from dataclasses import dataclass

from sqlmodel import Session

from loopd.config.settings import Settings
from loopd.engine.apply.destinations import effect_of
from loopd.engine.gate import quorum
from loopd.engine.queries import options
from loopd.engine.state import approvals, snapshots
from loopd.results import CheckResult, FileSummary, Hit, Verdict
from loopd.slack.api import Json
from loopd.slack.blocks import Line, bold, dashboard, date, label, mention, message, paragraph, short, some
from loopd.store.tables import Approval, Proposal, Run, Vote
from loopd.text import plural, scrub

MENTIONS = 25

_STYLES = {"approve": "primary", "done": "primary", "reject": "danger", "abandon": "danger"}
_STATES = {
    "pending": "🟡 Approval needed",
    "approved": "✅ Approved",
    "rejected": "⛔ Rejected",
    "revised": "✏️ Changes requested",
    "expired": "⌛ Expired",
    "withdrawn": "⚪ Withdrawn",
}
_OWN_STATES = {
    "unknown-outcome": {
        "pending": "🟡 Did it take effect?",
        "approved": "✅ Settled",
        "rejected": "⛔ Abandoned",
    },
    "question": {
        "pending": "❓ The worker has a question",
        "revised": "💬 Answered",
        "rejected": "⛔ Dropped",
    },
    "over-budget": {"pending": "💸 Over budget", "approved": "▶️ Going on", "rejected": "⛔ Dropped"},
}


@dataclass(frozen=True)
class Card:
    settings: Settings
    approval: Approval
    run: Run
    proposal: Proposal
    votes: list[Vote]
    effect: str

    @property
    def pending(self) -> bool:
        return self.approval.state == "pending"

    @property
    def asks_outcome(self) -> bool:
        return self.approval.reason == "unknown-outcome"


def title(run: Run, limit: int = 250) -> str:
    return short(": ".join(dict.fromkeys([run.loop, run.title])), limit)


def progress(needs: list[quorum.Need], limit: int) -> str:
    return short(", ".join(str(need).removeprefix(f"{quorum.DEFAULT} ") for need in needs), limit)


def read(session: Session, settings: Settings, approval_id: str) -> Card:
    approval = session.get_one(Approval, approval_id)
    run, proposal = session.get_one(Run, approval.run_id), session.get_one(Proposal, approval.proposal_id)
    effect = effect_of(snapshots.loop_of(session, run)).description
    return Card(settings, approval, run, proposal, approvals.votes(session, approval), effect)


def render(card: Card) -> Json:
    states = _STATES | _OWN_STATES.get(card.approval.reason, {})
    heading = f"{states[card.approval.state]} · {title(card.run)}"
    blocks = [paragraph([[bold(heading)], *_purpose(card)]), paragraph(_evidence(card.proposal))]
    words = {"The worker says": card.proposal.summary, "Output": card.proposal.output}
    said: list[Line] = [[bold(f"{who}: "), short(text, 500)] for who, text in words.items() if text.strip()]
    if said:
        blocks.append(paragraph(said, "quote"))
    standing = _waiting(card) if card.pending else _ending(card)
    blocks.append(paragraph([*_votes(card), *standing, _ids(card), dashboard(card.settings, card.run.id)]))
    return message(heading, blocks + [_buttons(card)] * card.pending)


def reminder(card: Card) -> Json:
    heading = f"Still waiting for a decision · {title(card.run)}"
    return message(heading, [paragraph([[bold(heading)], *_waiting(card)])])


def _purpose(card: Card) -> list[Line]:
    run = card.run
    where = f"{scrub(run.repo)} ({run.branch})"
    lines: list[Line] = [[short(card.approval.why, 500)]]
    if card.approval.reason == "question":
        lines = [[bold("The worker asks: "), short(card.approval.why, 1000)]]
    if run.repo:
        lines.append([bold("Repository: "), short(where, 150)])
    if card.pending and card.approval.reason == "over-budget":
        lines.append(["Go on allows it another dollars_per_run. Nothing lands by that."])
    elif card.pending and card.approval.reason != "question":
        lead = "loopd tried to: " if card.asks_outcome else "If approved: "
        lines.append([bold(lead), short(scrub(card.effect), 200)])
    return lines


def _evidence(proposal: Proposal) -> list[Line]:
    firsts = {hit.domain: hit for hit in reversed(proposal.hits)}
    hits = sorted(proposal.hits, key=lambda hit: hit is not firsts[hit.domain])
    checks = sorted(proposal.checks, key=lambda check: check.passed)
    verdicts = sorted(proposal.verdicts, key=lambda verdict: verdict.passed)
    parts = {
        "Objections that approving overrules": some([each.text for each in proposal.objections], 3, 300),
        "Why it is sensitive": some([_hit(each) for each in hits], 5, 150),
        plural(len(proposal.files), "file"): some([_file(each) for each in proposal.files], 8, 110),
        "Checks": some([f"{_mark(each)} {each.command}" for each in checks], 5, 80) or ["None ran"],
        "Review": some([f"{_mark(each)} {_verdict(each)}" for each in verdicts], 3, 250) or ["None ran"],
    }
    lines: list[Line] = []
    for name, items in parts.items():
        lines += [[bold(name)], *([f"• {item}"] for item in items)] if items else []
    return lines


def _hit(hit: Hit) -> str:
    return f"{hit.domain}: {hit.place} {hit.reason}"


def _file(file: FileSummary) -> str:
    size = "(not readable as text)" if file.opaque else f"+{file.added} -{file.removed}"
    return f"{size} {file.path}"


def _mark(result: CheckResult | Verdict) -> str:
    return "✓" if result.passed else "✗"


def _verdict(verdict: Verdict) -> str:
    word = "passed" if verdict.passed else "objected"
    return f"{short(verdict.reviewer, 40)} {word}. {verdict.summary}"


def _votes(card: Card) -> list[Line]:
    said = [
        f"{v.person} {options.chosen(card.approval.reason, v.choice).past}{v.reason and ': '}{v.reason}"
        for v in card.votes
    ]
    return [[line] for line in some(list(dict.fromkeys(reversed(said))), 4, 250)]


def _waiting(card: Card) -> list[Line]:
    settings, approval = card.settings, card.approval
    choice = card.votes[-1].choice if card.votes else "approve"
    needs = quorum.tally(settings, approval.domains, card.votes, choice)
    awaited = dict.fromkeys(
        who
        for need in needs
        if need.approvers and not need.met
        for who in need.approvers.who
        if settings.person(slack=who) not in need.approved_by
    )
    mentions = [part for who in list(awaited)[:MENTIONS] for part in (" ", mention(settings, who))]
    return [
        [bold("Approvals: "), progress(needs, 300)],
        ["Waiting for", *mentions],
        ["With no decision by ", date(approval.expires), ", the answer is no."],
    ]


def _ending(card: Card) -> list[Line]:
    run = card.run
    if card.approval.state == "revised":
        return [["It went back to the worker. The next proposal gets its own message."]]
    if not run.ended:
        return []
    is_page = run.result.startswith(("https://", "http://")) and len(run.result) < 300
    result = {"type": "link", "url": run.result} if is_page else short(run.result or run.detail, 400)
    return [[bold(f"Run {run.state}: "), result]]


def _ids(card: Card) -> Line:
    commit = f" · commit {card.proposal.commit[:10]}" if card.proposal.files else ""
    return [f"Attempt {card.proposal.attempt}{commit} · loopd show {card.approval.id}"]


def _buttons(card: Card) -> Json:
    offered = {each.action: each.label for each in options.offered(card.approval, card.proposal)}
    elements = [
        {"type": "button", "action_id": action, "value": card.approval.id, "text": label(text)}
        | ({"style": _STYLES[action]} if action in _STYLES else {})
        for action, text in offered.items()
    ]
    return {"type": "actions", "elements": elements}
