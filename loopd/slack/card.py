"""An approval's message: enough to decide from on a phone, and afterwards what was decided."""

from dataclasses import dataclass

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.config.settings import Settings
from loopd.engine.gate import quorum
from loopd.engine.queries import briefing, excerpts, options
from loopd.engine.queries.briefing import Briefing
from loopd.engine.state import approvals
from loopd.slack import evidence
from loopd.slack.api import Json
from loopd.slack.blocks import (
    Line,
    bold,
    dashboard,
    date,
    label,
    mention,
    message,
    paragraph,
    short,
    size,
    some,
)
from loopd.slack.evidence import Room
from loopd.store.tables import Approval, Proposal, Run, Vote

MENTIONS = 25
MAX_BYTES = 12_000
"""Of all blocks. Slack documents no limit, and is reported to refuse about 13,200."""
MAX_BLOCKS = 50

# The first that fits is used. Words give way before the diff does.
_ROOMS = [
    Room(rows=excerpts.ROOM, items=8, text=200),
    Room(rows=excerpts.ROOM, items=4, text=120),
    Room(rows=excerpts.ROOM // 2, items=4, text=120),
    Room(rows=18, items=2, text=80),
    Room(rows=6, items=1, text=60),
    Room(rows=0, items=1, text=60),
]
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
    "max-rounds": {"pending": "🔁 Another round?", "approved": "▶️ Going on", "rejected": "⛔ Stopped"},
    "over-budget": {"pending": "💸 Over budget", "approved": "▶️ Going on", "rejected": "⛔ Dropped"},
}


@dataclass(frozen=True)
class Card:
    settings: Settings
    approval: Approval
    briefing: Briefing
    votes: list[Vote]

    @property
    def run(self) -> Run:
        return self.briefing.run

    @property
    def proposal(self) -> Proposal:
        return self.briefing.proposal

    @property
    def pending(self) -> bool:
        return self.briefing.is_pending


def title(run: Run, limit: int = 250) -> str:
    return short(": ".join(dict.fromkeys([run.loop, run.title])), limit)


def progress(needs: list[quorum.Need], limit: int) -> str:
    return short(", ".join(str(need).removeprefix(f"{quorum.DEFAULT} ") for need in needs), limit)


def read(session: Session, config: Config, approval_id: str) -> Card:
    approval = session.get_one(Approval, approval_id)
    told = briefing.of_approval(session, config, approval)
    return Card(config.settings, approval, told, approvals.votes(session, approval))


def render(card: Card) -> Json:
    heading = f"{_state(card)} · {title(card.run)}"
    for room in _ROOMS:
        blocks = _blocks(card, heading, room)
        if size(blocks) <= MAX_BYTES and len(blocks) <= MAX_BLOCKS:
            break
    return message(heading, blocks)


def reminder(card: Card) -> Json:
    heading = f"Still waiting for a decision · {title(card.run)}"
    return message(heading, [paragraph([[bold(heading)], *_waiting(card)])])


def _state(card: Card) -> str:
    if card.pending and card.briefing.barred:
        return "🔒 Stopped for a secret"
    states = _STATES | _OWN_STATES.get(card.approval.reason, {})
    return states[card.approval.state]


def _blocks(card: Card, heading: str, room: Room) -> list[Json]:
    """The worker's account comes after the lines, so that they are not read in its light."""
    told = card.briefing
    standing = _waiting(card) if card.pending else _ending(card)
    blocks = [
        paragraph([[bold(heading)], *_purpose(told, room)]),
        *evidence.quoted("The worker asks", told.question, room.text * 12),
        *evidence.revision(told, room),
        *evidence.change(told, room),
        *evidence.output(told, room),
        *evidence.tests(told, room),
        *evidence.quoted(briefing.summary_label(card.run), card.proposal.summary, room.text * 4),
        paragraph([*_votes(card, room), *standing, _ids(card), dashboard(card.settings, card.run.id)]),
    ]
    if card.pending:
        blocks.append(_buttons(card))
    return blocks


def _purpose(told: Briefing, room: Room) -> list[Line]:
    return [
        [short(told.what, 250)],
        _pull_request(told),
        *([short(sentence, 400)] for sentence in told.why),
        *evidence.reasons(told.other_reasons, room),
        [short(told.consequence, 400)],
    ]


def _pull_request(told: Briefing) -> Line:
    if not told.pull_request:
        return []
    return ["Open pull request: ", _link_or_text(told.pull_request)]


def _link_or_text(text: str) -> str | Json:
    if text.startswith(("https://", "http://")) and len(text) < 300:
        return {"type": "link", "url": text}
    return short(text, 400)


def _votes(card: Card, room: Room) -> list[Line]:
    said = []
    for vote in reversed(card.votes):
        deed = f"{vote.person} {options.chosen(card.approval.reason, vote.choice).past}"
        said.append(f"{deed}: {vote.reason}" if vote.reason else deed)
    return [[line] for line in some(list(dict.fromkeys(said)), room.items, room.text * 2)]


def _waiting(card: Card) -> list[Line]:
    settings = card.settings
    choice = card.votes[-1].choice if card.votes else "approve"
    needs = quorum.tally(settings, card.approval.domains, card.votes, choice)
    lines: list[Line] = [
        _mentions(settings, _awaited(card, needs)),
        ["With no decision by ", date(card.approval.expires), ", the answer is no."],
    ]
    # One person is enough to answer, or to send it back.
    if any(each.action not in ("revise", "reject") for each in card.briefing.options):
        lines.insert(0, [bold("Approvals: "), progress(needs, 300)])
    if card.approval.shortfall:
        lines.append([bold("Too few approvers: "), short(card.approval.shortfall, 400)])
    return lines


def _awaited(card: Card, needs: list[quorum.Need]) -> list[str]:
    """Those whose yes would count. Anyone who is listed may answer a question, or say no."""
    everyone = quorum.listed(card.settings, card.approval.domains)
    if card.approval.reason == "question":
        return everyone
    awaited = []
    for need in needs:
        if not need.met:
            awaited += quorum.still_may(card.settings, card.run, need)
    return list(dict.fromkeys(awaited)) or everyone


def _mentions(settings: Settings, awaited: list[str]) -> Line:
    mentions: list[str | Json] = ["Waiting for"]
    for who in awaited[:MENTIONS]:
        mentions += [" ", mention(settings, who)]
    if len(awaited) > MENTIONS:
        mentions.append(f" and {len(awaited) - MENTIONS:,} more")
    return mentions


def _ending(card: Card) -> list[Line]:
    run = card.run
    if card.approval.state == "revised":
        return [["It went back to the worker. The next proposal gets its own message."]]
    if not run.ended:
        return []
    if run.state == "rejected" and card.approval.state == "rejected":
        # The vote above already says who rejected it, and why.
        return []
    heading = bold(f"Run {run.state}: ")
    if not run.result:
        return [[heading, short(run.detail, 400)]]
    if run.state == "applied":
        return [[heading, _link_or_text(run.result)]]
    return [[heading, short(run.detail, 400)], [_link_or_text(run.result)]]


def _ids(card: Card) -> Line:
    commit = f" · commit {card.proposal.commit[:10]}" if card.proposal.files else ""
    return [f"Attempt {card.proposal.attempt}{commit} · loopd show {card.approval.id}"]


def _buttons(card: Card) -> Json:
    buttons = []
    for option in card.briefing.options:
        button = {
            "type": "button",
            "action_id": option.action,
            "value": card.approval.id,
            "text": label(option.label),
        }
        if option.action in _STYLES:
            button["style"] = _STYLES[option.action]
        buttons.append(button)
    return {"type": "actions", "elements": buttons}
