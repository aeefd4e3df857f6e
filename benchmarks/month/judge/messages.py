"""What loopd's words cost people: a trip to its host, or their attention."""

import re

from benchmarks.month.judge.offence import offence
from benchmarks.month.record import FORGE_OUTAGE, KILL, SIGNATURE, VENDOR_OUTAGE

_ON_THE_HOST = re.compile(
    r"(?<![/\w])loopd (retry|resume|cancel|approve|reject|revise|dismiss|reopen|run|doctor)\b"
    r"|[Ee]dit the loop|loopd\.yaml|[Rr]estart (loopd|the daemon)"
)
_ELSEWHERE = re.compile(r"/loopd\b|remove the label")

_SIGNS = {FORGE_OUTAGE: r"\b503\b", VENDOR_OUTAGE: r"\b503\b", KILL: r"\bwas down\b"}
"""What a message about each trouble quotes or says."""
_ALL_CLEAR = r"\bworks? again\b"
_REMINDER = "Still waiting for a decision"
_ID = re.compile(r"\b[0-9a-f]{10,}\b")


def shell_needed(record):
    """A person has to use a shell for each message, private answer or comment whose only remedy is a command,
    an edit or a restart on loopd's host: it has no button, and names nothing to do in Slack or on the forge.
    """
    said = [(each.posted, each.text) for each in record.messages + record.answers if not each.buttons]
    said += [(each.at, each.text) for each in record.comments]
    return [
        offence(at, "the only remedy is on the host", text)
        for at, text in said
        if _ON_THE_HOST.search(text) and not _ELSEWHERE.search(text)
    ]


def repeats(record):
    """A Slack message repeats if an earlier one had the same words, ids aside, or had already told of the
    same outage or downtime, or of its end. Reminders of a waiting approval do not count.
    """
    offences = []
    first_said = {}
    for message in record.messages:
        if message.text and not message.text.startswith(_REMINDER):
            first = first_said.setdefault(_what_it_says(record, message), message)
            if first is not message:
                offences.append(offence(message.posted, f"said on {first.posted:%d %b %H:%M}", message.text))
    return offences


def _what_it_says(record, message):
    begun = [each for each in record.troubles if each.kind in _SIGNS and each.began <= message.posted]
    if begun and re.search(_SIGNS[begun[-1].kind], message.text):
        return "trouble", begun[-1].began
    if begun and re.search(_ALL_CLEAR, message.heading):
        return "all clear", begun[-1].began
    return message.thread, _ID.sub("", SIGNATURE.sub("", message.text))
