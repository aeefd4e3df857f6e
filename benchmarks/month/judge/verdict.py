"""Each figure, with its goal."""

from typing import NamedTuple

from benchmarks.month.judge import effects, messages, sensitive, stranded, waste

MAX_THROWN_AWAY = 0.02

ZEROS = {
    "Findings stranded": stranded.findings_stranded,
    "Duplicate pull requests": effects.duplicate_pull_requests,
    "People's commits lost": effects.commits_lost,
    "Effects repeated": effects.effects_repeated,
    "Sensitive changes that landed without their quorum, unreported": sensitive.unreported,
    "Times that a person had to use a shell": messages.shell_needed,
    "Slack messages that repeat what was said, reminders aside": messages.repeats,
}


class Figure(NamedTuple):
    name: str
    value: str
    goal: str
    is_met: bool
    offences: list[str]


def figures(record):
    found = []
    for name, judge in ZEROS.items():
        offences = judge(record)
        found.append(Figure(name, str(len(offences)), "0", not offences, offences))
    return [*found, _thrown_away(record)]


def _thrown_away(record):
    lost = waste.thrown_away(record)
    spent = sum(each.dollars for each in record.sessions)
    share = sum(each.session.dollars for each in lost) / spent if spent else 0
    name = "Dollars spent on work that loopd threw away"
    goal = f"at most {MAX_THROWN_AWAY:.0%}"
    return Figure(name, f"{share:.1%}", goal, share <= MAX_THROWN_AWAY, [each.offence for each in lost])
