"""Paid work that came to nothing."""

from typing import NamedTuple

from benchmarks.month.judge.offence import offence
from benchmarks.month.record import SIGNATURE, Session

_DID_NOT_LAST = "went into files that did not last"
_PROMPTS = {"fix-red-main": "The tests fail.", "docs-drift": "Correct what they made untrue"}
"""For the loops whose prompts do not hold the finding's title."""


class Loss(NamedTuple):
    session: Session
    blame: str
    """loopd, people or kill."""
    offence: str


def thrown_away(record):
    """loopd threw away a worker whose files ended neither in a pull request that it left standing nor before
    a person, and any session that was cut off, had to be held again, or read only such files. Counted apart
    are work that people made pointless, and the steps that were under way at a `kill -9`.
    """
    return [each for each in losses(record) if each.blame == "loopd"]


def losses(record):
    kept = _kept(record)
    found = []
    for session in record.sessions:
        if session.dollars and (why := _why_lost(record, session, kept)):
            what = f"session {session.number}, a {session.role} for ${session.dollars:.2f}, {why}"
            named = offence(session.at, what, _subject(record, session))
            found.append(Loss(session, _blame(record, session, why), named))
    return found


def _why_lost(record, session, kept):
    if session.number in kept:
        return ""
    if session.edits:
        return _DID_NOT_LAST
    if not session.finished:
        return "was cut off"
    if any(each.number > session.number and each.prompt == session.prompt for each in record.sessions):
        return "had to be held again"
    read = _signers(session.prompt) & _editors(record)
    return _DID_NOT_LAST if read and not read & kept else ""


def _blame(record, session, why):
    if session.killed:
        return "kill"
    makers = [session] if session.edits else _sessions_read_by(record, session)
    if why == _DID_NOT_LAST and any(_is_overtaken(record, each) for each in makers):
        return "people"
    return "loopd"


def _sessions_read_by(record, session):
    return [each for each in record.sessions if each.number in _signers(session.prompt)]


def _editors(record):
    return {each.number for each in record.sessions if each.edits}


def _kept(record):
    """The numbers of the workers whose work lasted."""
    last = record.views[-1]
    standing = [each.number for each in last.pulls if each.state != "closed" or each.closed_by_person]
    files = [record.diffs.get(number, "") for number in standing]
    # After a yes or a request for changes the work goes on, and must then turn up somewhere else.
    goes_on = ("Approved", "Changes requested", "Answered", "Going on", "Withdrawn")
    for message in last.messages:
        if not message.thread and not message.heading.partition(" · ")[0].endswith(goes_on):
            files += [each.files for each in last.messages if each.thread == message.ts]
    words = [each.text for each in record.messages + record.comments]
    return _signers("\n".join(files)) | (_signers("\n".join(words)) - _editors(record))


def _signers(text):
    return {int(number) for number in SIGNATURE.findall(text)}


def _is_overtaken(record, session):
    """People later withdrew its finding, fixed it themselves or took its pull request over, or a newer
    release came out.
    """
    if finding := _finding(record, session):
        pulls = [pull for view in record.views if view.at > session.at for pull in view.pulls]
        return finding.overtaken or any(each.is_taken_over and finding.words in each.title for each in pulls)
    return False


def _finding(record, session):
    earlier = [each for each in record.findings if each.raised < session.at]
    for finding in reversed(earlier):
        if finding.words in session.prompt or _PROMPTS.get(finding.loop, finding.words) in session.prompt:
            return finding
    return None


def _subject(record, session):
    finding = _finding(record, session)
    return finding.words if finding else session.prompt
