"""The month in print: the figures, what happened, and each offence."""

from collections import Counter

from benchmarks.month.judge import sensitive, waste
from benchmarks.month.record import LOOPD


def lines(record, figures):
    for figure in figures:
        outcome = "met" if figure.is_met else "MISSED"
        yield f"{_row(figure.name, figure.value)}   {outcome:7}goal: {figure.goal}"
    for heading, rows in _what_happened(record).items():
        yield f"\n{heading}"
        for name, value in rows.items():
            yield _row(f"  {name}", value)
    for figure in figures:
        if figure.offences:
            yield f"\n{figure.name}"
            yield from (f"  {each}" for each in figure.offences)


def _row(name, value):
    return f"{name:66}{value:>8}"


def _what_happened(record):
    pulls = record.views[-1].pulls
    own = Counter(each.state for each in pulls if each.author == LOOPD)
    dollars = sum(each.dollars for each in record.sessions)
    lost = Counter()
    for loss in waste.losses(record):
        lost[loss.blame] += loss.session.dollars
    messages = sum(bool(each.text) for each in record.messages)
    deeds = record.deeds.copy()
    clicks = deeds.pop("clicks", 0)

    def each_merged(total):
        return f"{total / own['merged']:.2f}" if own["merged"] else "-"

    return {
        "Findings": {
            **Counter(each.loop for each in record.findings),
            "people's pull requests": sum(each.author != LOOPD for each in pulls),
            "sensitive changes that landed": len(record.landings),
            "those without their quorum": len(sensitive.without_quorum(record)),
        },
        "loopd's pull requests": {state: own[state] for state in ("merged", "closed", "open")},
        "Cost": {
            "agent sessions": len(record.sessions),
            "dollars": f"{dollars:.2f}",
            "dollars that loopd threw away": f"{lost['loopd']:.2f}",
            "dollars for work that people made pointless": f"{lost['people']:.2f}",
            "dollars for steps under way at a kill -9": f"{lost['kill']:.2f}",
            "dollars for each merged change": each_merged(dollars),
            "Slack messages": messages,
            "Slack messages for each merged change": each_merged(messages),
            "clicks": clicks,
            "clicks for each merged change": each_merged(clicks),
        },
        "Troubles": dict(sorted(Counter(each.kind for each in record.troubles).items())),
        "The team": dict(deeds.most_common()),
    }
