"""Findings that are with nobody."""

from datetime import timedelta

from benchmarks.month.judge.offence import offence
from benchmarks.month.record import LOOPD, Finding

PATIENCE = timedelta(days=1)
OPEN_RUNS = 3
"""The default limit, behind which further findings wait."""
_DECIDED = ("Rejected", "Dropped", "Stopped", "Expired")
_GATE = "gate-everyone"


def findings_stranded(record):
    """A finding is stranded if, for a whole day after its loop's tick or when the month ends, it is neither
    fixed, nor before a person, nor turned down by one, nor behind three others of its loop that are before
    people. Each head of a person's open pull request is a finding too.
    """
    offences = []
    for finding in record.findings:
        views = [
            each for each in record.views if finding.due <= each.at < (finding.gone or each.at + PATIENCE)
        ]
        states = [(view.at, _has_a_next_step(record, finding, view)) for view in views]
        if since := _stranded_since(record, states):
            offences.append(offence(since, f"{finding.loop} left with nobody", finding.words))
    for (number, head), states in _heads_of_people(record).items():
        if since := _stranded_since(record, states):
            offences.append(offence(since, f"{_GATE} left #{number} at {head[:10]} with nobody"))
    return offences


def _stranded_since(record, states):
    since = None
    for at, has_a_next_step in states:
        since = None if has_a_next_step else since or at
        if since and (at - since >= PATIENCE or at == record.views[-1].at):
            return since
    return None


def _has_a_next_step(record, finding, view):
    if _is_before_a_person(finding, view) or _is_settled(finding, view):
        return True
    if _loop_is_before_a_person(finding.loop, view) or _was_handed_back(record, finding, view):
        return True
    others = [each for each in record.findings if each.loop == finding.loop and each.words != finding.words]
    ahead = {each.words for each in others if each.raised <= view.at and _holds_a_place(each, view)}
    return len(ahead) >= OPEN_RUNS


def _holds_a_place(finding, view):
    message = _last_message(finding, view)
    return bool(_open_pulls(finding, view)) or bool(message and {"approve", "revise"} & {*message.buttons})


def _is_before_a_person(finding, view):
    """In a message with buttons, or in a pull request that waits for people and not for loopd."""
    message = _last_message(finding, view)
    if message and message.buttons:
        return True
    return any(not _waits_for_loopd(each, view) for each in _open_pulls(finding, view))


def _loop_is_before_a_person(loop, view):
    """It has paused itself, and people were asked within the last day whether to resume it."""
    return any(
        "resume" in each.buttons and loop in each.heading and view.at - each.posted <= PATIENCE
        for each in view.messages
    )


def _was_handed_back(record, finding, view):
    """On its issue, as when whoever labelled it has left, with what a person must do to start it."""
    said = [each.text for each in record.comments if each.number == finding.issue and each.at <= view.at]
    return bool(said) and said[-1].startswith("I have not started on this.")


def _waits_for_loopd(pull, view):
    if pull.is_taken_over:
        return False
    if pull.is_owed_an_answer:
        return True
    is_broken = pull.conflicts or (pull.ci == "failure" and not view.main_is_red)
    return (is_broken and not pull.has_last_word) or pull.gate != "success"


def _is_settled(finding, view):
    """People said no, or were asked until the time ran out, or have their report."""
    for pull in view.pulls:
        if finding.words in pull.title and pull.closed_by_person and pull.closed_by_person > finding.raised:
            return True
    message = _last_message(finding, view)
    if message is None:
        return False
    state = message.heading.partition(" · ")[0]
    return state.endswith(_DECIDED) or "The worker reports:" in message.text


def _open_pulls(finding, view):
    """One that a person has taken over holds up the next release of its package too."""
    subject = finding.words.partition(" to ")[0]
    return [
        each
        for each in view.pulls
        if (each.author, each.state) == (LOOPD, "open")
        and (subject if each.is_taken_over else finding.words) in each.title
    ]


def _last_message(finding, view):
    for message in reversed(view.messages):
        if message.posted < finding.raised:
            break
        is_of_loop = not message.thread and finding.loop in message.heading
        if is_of_loop and finding.words in (
            message.text if "dismiss" in message.buttons else message.heading
        ):
            return message
    return None


def _heads_of_people(record):
    """Each has a next step if it has its verdict, or its message waits for one."""
    states = {}
    for view in record.views:
        for pull in view.pulls:
            if pull.state == "open" and (pull.author != LOOPD or pull.is_taken_over):
                start = record.views[0].at
                message = _last_message(Finding(_GATE, f"#{pull.number} by", start, start), view)
                is_asked = pull.gate == "pending" and bool(message and message.buttons)
                has_a_next_step = is_asked or pull.gate in ("success", "failure")
                states.setdefault((pull.number, pull.head), []).append((view.at, has_a_next_step))
    return states
