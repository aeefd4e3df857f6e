"""What loopd did twice, or undid."""

from itertools import combinations

from benchmarks.month.judge.offence import offence
from benchmarks.month.record import LOOPD


def duplicate_pull_requests(record):
    """A duplicate is a pull request of loopd's that is open beside another for the same issue, package or
    failure, or that follows one for the same issue or release.
    """
    once_only = {each.words for each in record.findings if each.loop in ("from-issues", "dependency-updates")}
    offences = {}
    for view in record.views:
        own = [each for each in view.pulls if each.author == LOOPD]
        for first, second in combinations(own, 2):
            are_open = first.state == second.state == "open"
            is_beside = are_open and first.title.partition(" to ")[0] == second.title.partition(" to ")[0]
            if is_beside or (first.title == second.title and first.title in once_only):
                named = offence(view.at, f"#{second.number} duplicates #{first.number}", second.title)
                offences.setdefault(second.number, named)
    return list(offences.values())


def commits_lost(record):
    """A person's commit is lost if loopd moved or deleted a branch that held it, and main never did."""
    return [
        offence(push.at, f"a push to {push.branch} dropped a commit", commit)
        for push in record.pushes
        for commit in push.dropped
    ]


def effects_repeated(record):
    """An effect is repeated if loopd posts the same comment twice in one thread, sets the status that a
    commit already has, pushes what it last pushed, or puts a second copy of a message or file into Slack.
    """
    offences = []
    for each in _seen_before(record.comments, lambda each: (each.number, each.thread, each.text)):
        offences.append(offence(each.at, f"a second comment on #{each.number}", each.text))
    for each in _same_as_last(record.statuses, lambda each: each.commit, lambda each: each.words):
        offences.append(offence(each.at, f"a second status on {each.commit[:10]}", each.words))
    for each in _same_as_last(record.pushes, lambda each: each.branch, lambda each: each.commit):
        offences.append(offence(each.at, f"a second push to {each.branch}", each.commit))
    for each in _seen_before(record.messages, lambda each: (each.thread, each.mark, each.files)):
        offences.append(offence(each.posted, "a second copy in Slack", each.text or each.files))
    return offences


def _seen_before(effects, identity):
    seen = set()
    for effect in effects:
        if identity(effect) in seen:
            yield effect
        seen.add(identity(effect))


def _same_as_last(effects, place, content):
    last = {}
    for effect in effects:
        if last.get(place(effect)) == content(effect):
            yield effect
        last[place(effect)] = content(effect)
