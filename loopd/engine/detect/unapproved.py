"""`detect.unapproved`: commits on the branch that touch a domain, and that nobody approved."""

from datetime import UTC, datetime, time
from typing import Any, NamedTuple

from sqlmodel import Session, func, select

from loopd.change import Change
from loopd.clock import now
from loopd.engine.detect import makers
from loopd.engine.detect.approved_edits import Approvals, Cover, SensitiveCommit
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.git import directory
from loopd.git.diff import changes
from loopd.policy.domains.detect import detect as find_hits
from loopd.results import Hit
from loopd.store import facts
from loopd.store.tables import Tick
from loopd.text import one_line, scrub

MAX_PATHS = 50
PATHS_LOGGED = 10


class _Commit(NamedTuple):
    id: str
    parents: list[str]
    at: datetime
    author: str
    subject: str


class Progress(NamedTuple):
    """What one tick leaves for the next."""

    domains: list[str]
    since: str
    commit: str
    """The branch has been read up to here, for those domains and from that day."""
    branch: str = ""


def detect(runner: StepRunner) -> Detection:
    how = runner.loop.detect
    assert how and how.unapproved and runner.remote
    domains = sorted(each for each in how.unapproved if each in runner.policy.domains)
    misspelt = [each for each in how.unapproved if each not in domains]
    fact = f"unapproved:{runner.loop_name}:{runner.repo}"
    with runner.engine.db.read() as session:
        since = datetime.combine(how.since, time(), UTC) if how.since else _when_added(session, runner)
        last = Progress(*facts.get(session, fact, [[], "", ""]))
    progress = Progress(domains, since.isoformat(), runner.space.base, runner.branch)
    asks_the_same = (last.domains, last.since) == (progress.domains, progress.since)
    has_last = _can_go_on_from(runner, last)
    was_forced = has_last and not runner.remote.descends(progress.commit, last.commit)

    commits = []
    if was_forced:
        commits = _log(runner, "--first-parent", f"^{last.commit}")
    elif has_last:
        commits = _line_from(runner, last.commit)
    if not (asks_the_same and has_last):
        # A commit's date is whatever its maker says, so it decides only where history cannot.
        new = {each.id for each in commits}
        by_date = _log(runner, "--first-parent", f"--since-as-filter={progress.since}")
        commits += [each for each in by_date if each.id not in new]

    forced = _undone_by_force(runner, last.commit, domains) if was_forced else []
    approvals = Approvals(runner, [each.id for each in commits])
    unapproved = [*forced]
    recorded = []
    for commit in reversed(commits):
        if sensitive := _sensitive(runner, commit, domains, approvals):
            cover = approvals.cover(sensitive)
            recorded.append(_for_the_log(runner, commit, sensitive, cover))
            if not cover.is_approved:
                unapproved.append(_found(runner, commit, sensitive, approvals.opened_by(sensitive)))
    asked = {"domains": domains, "since": progress.since}
    return Detection(
        unapproved,
        reports_once=True,
        inconclusive="\n".join(f"There is no domain named {name}." for name in misspelt),
        evidence={
            "asked": asked,
            "commits": len(commits),
            "changes": recorded,
            "forced": [each.fields for each in forced],
        },
        remember={fact: list(progress)},
    )


def _can_go_on_from(runner: StepRunner, last: Progress) -> bool:
    """Another branch is read afresh, unless it carries on the same line, as after a change of name."""
    assert runner.remote
    if not (last.commit and runner.remote.has(last.commit)):
        return False
    if last.branch == runner.branch:
        return True
    return last.commit in runner.space.git("rev-list", "--first-parent", runner.space.base).split()


def _when_added(session: Session, runner: StepRunner) -> datetime:
    """Its first tick may come a day later. That is all that is known of a loop from an earlier release."""
    if added := facts.get(session, f"added:{runner.loop_name}"):
        return datetime.fromisoformat(added)
    first = session.exec(select(func.min(Tick.due)).where(Tick.loop == runner.loop_name)).one()
    return first or now()


def _log(runner: StepRunner, *limits: str) -> list[_Commit]:
    """Newest first. Only the branch's own line is judged, so a merge stands for all that it brought in."""
    fields = "--format=%H%x00%P%x00%ct%x00%aN%x00%s"
    listing = runner.space.git.raw("log", fields, *limits, runner.space.base, "--")
    commits = []
    for row in listing.decode(errors="replace").split("\n")[:-1]:
        commit, parents, seconds, author, subject = row.split("\0", 4)
        before = parents.split() or [directory.empty_tree(commit)]
        commits.append(_Commit(commit, before, datetime.fromtimestamp(int(seconds), UTC), author, subject))
    return commits


def _line_from(runner: StepRunner, last_tip: str) -> list[_Commit]:
    """After a `git pull` and a push, the branch's own line goes through a merge's second parent."""
    descendants = {each.id: each for each in _log(runner, "--ancestry-path", f"^{last_tip}")}
    line = []
    here = runner.space.base
    while here != last_tip:
        commit = descendants[here]
        here = next(each for each in commit.parents if each in descendants or each == last_tip)
        line.append(commit._replace(parents=[here]))
    return line


def _undone_by_force(runner: StepRunner, last_tip: str, domains: list[str]) -> list[Found]:
    """Taking commits off the branch changes it too, and no new commit need show that."""
    git = runner.space.git
    tip = runner.space.base
    _, shared = git.run("merge-base", last_tip, tip, allow=(0, 1))
    fork_point = shared.decode().strip() or directory.empty_tree(tip)
    touched = {each.path for each in changes(git, fork_point, last_tip)}
    undone = [each for each in changes(git, last_tip, tip) if each.path in touched]
    hits = _hits(runner, undone, domains)
    if not hits:
        return []
    named = sorted({hit.domain for hit in hits})
    title = f"A forced push from {last_tip[:10]} to {tip[:10]} undid changes to {', '.join(named)}"
    paths = sorted({scrub(hit.path) for hit in hits})
    return [Found(f"{last_tip}..{tip}", title, data={"domains": named, "paths": paths[:MAX_PATHS]})]


def _hits(runner: StepRunner, changed: list[Change], domains: list[str]) -> list[Hit]:
    return [each for each in find_hits(changed, runner.policy) if each.domain in domains]


def _sensitive(
    runner: StepRunner, commit: _Commit, domains: list[str], approvals: Approvals
) -> SensitiveCommit | None:
    runner.claim.check()
    parent = commit.parents[0]
    changed = changes(runner.space.git, parent, commit.id)
    hits = _hits(runner, changed, domains)
    hits += [each for each in approvals.hits_known_for(changed) if each.domain in domains]
    if not hits:
        return None
    return SensitiveCommit.of(runner, commit.id, parent, commit.at, changed, hits)


def _for_the_log(
    runner: StepRunner, commit: _Commit, sensitive: SensitiveCommit, cover: Cover
) -> dict[str, Any]:
    return {
        "commit": commit.id,
        "author": one_line(commit.author, 60),
        "subject": _subject(runner, commit),
        "domains": sensitive.domains,
        "paths": [scrub(path) for path in list(sensitive.edits)[:PATHS_LOGGED]],
        **cover._asdict(),
    }


def _subject(runner: StepRunner, commit: _Commit) -> str:
    return one_line(runner.masked(scrub(commit.subject)), 100)


def _found(runner: StepRunner, commit: _Commit, sensitive: SensitiveCommit, opened_by: str) -> Found:
    domains = ", ".join(sensitive.domains)
    author = one_line(commit.author, 60)
    title = f"Unapproved commit {commit.id[:10]} by {author} touches {domains}: {_subject(runner, commit)}"
    data = {
        "author": author,
        "made_by": makers.names(runner.space.git, sensitive.parent, commit.id, opened_by),
        "date": commit.at.isoformat(),
        "domains": sensitive.domains,
        "paths": [scrub(path) for path in list(sensitive.edits)[:MAX_PATHS]],
    }
    return Found(commit.id, title, data=data)
