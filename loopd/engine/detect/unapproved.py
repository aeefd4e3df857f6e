"""`detect.unapproved`: commits on the branch that touch a domain, and that nobody approved."""

from datetime import UTC, datetime, time
from typing import Any, NamedTuple

from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.engine.detect.approved_edits import Approvals, Cover, SensitiveCommit
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.git import directory
from loopd.git.diff import changes
from loopd.policy.domains.detect import detect as find_hits
from loopd.store.tables import Tick
from loopd.text import one_line, scrub

TICKS_SEARCHED = 1000
PATHS_LOGGED = 10


class _Commit(NamedTuple):
    id: str
    parent: str
    at: datetime
    author: str
    subject: str


def detect(runner: StepRunner) -> Detection:
    how = runner.loop.detect
    assert how and how.unapproved and runner.remote
    with runner.engine.db.read() as session:
        since = datetime.combine(how.since, time(), UTC) if how.since else _first_tick(session, runner)
        question = {"domains": sorted(how.unapproved), "since": since.isoformat()}
        read_up_to = _read_up_to(session, runner, question)
    commits = _commits(runner, since, read_up_to)

    sensitive = {each: found for each in commits if (found := _sensitive(runner, each, how.unapproved))}
    approvals = Approvals(runner, [each.id for each in commits])
    unapproved = []
    recorded = []
    for commit, found in reversed(sensitive.items()):
        cover = approvals.cover(found)
        recorded.append(_for_the_log(runner, commit, found, cover))
        if not cover.is_approved:
            unapproved.append(_found(runner, commit, found))
    return Detection(
        unapproved,
        # A commit does not go away. Its finding stays open until a person settles it.
        unknown_prefixes=("",),
        evidence={"asked": question, "commits": len(commits), "changes": recorded},
    )


def _first_tick(session: Session, runner: StepRunner) -> datetime:
    first = session.exec(select(func.min(Tick.due)).where(Tick.loop == runner.loop_name)).one()
    return first or now()


def _read_up_to(session: Session, runner: StepRunner, question: dict[str, Any]) -> str | None:
    """The tip at the last tick that answered the same question."""
    finished = select(Tick.evidence).where(
        Tick.loop == runner.loop_name, col(Tick.state).in_(["done", "failed"])
    )
    for evidence in session.exec(finished.order_by(col(Tick.due).desc()).limit(TICKS_SEARCHED)):
        for each in evidence:
            if each["repo"] == runner.repo and each.get("asked") == question:
                return str(each["commit"])
    return None


def _commits(runner: StepRunner, since: datetime, read_up_to: str | None) -> list[_Commit]:
    """The branch's own line, newest first, so a merge stands for all that it brought in."""
    assert runner.remote
    # A commit's date is whatever its maker says, so it decides only where history cannot.
    is_known = read_up_to is not None and runner.remote.has(read_up_to)
    start = f"^{read_up_to}" if is_known else f"--since-as-filter={since.isoformat()}"
    fields = "--format=%H%x00%P%x00%ct%x00%aN%x00%s"
    listing = runner.space.git.raw("log", "--first-parent", fields, start, runner.space.base, "--")
    commits = []
    for row in listing.decode(errors="replace").split("\n")[:-1]:
        commit, parents, seconds, author, subject = row.split("\0", 4)
        parent = parents.partition(" ")[0] or directory.empty_tree(commit)
        commits.append(_Commit(commit, parent, datetime.fromtimestamp(int(seconds), UTC), author, subject))
    return commits


def _sensitive(runner: StepRunner, commit: _Commit, domains: list[str]) -> SensitiveCommit | None:
    runner.claim.check()
    changed = changes(runner.space.git, commit.parent, commit.id)
    hits = [
        each for each in find_hits(changed, runner.config.policy_in(runner.repo)) if each.domain in domains
    ]
    if not hits:
        return None
    return SensitiveCommit.of(runner, commit.id, commit.parent, commit.at, changed, hits)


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


def _found(runner: StepRunner, commit: _Commit, sensitive: SensitiveCommit) -> Found:
    domains = ", ".join(sensitive.domains)
    author = one_line(commit.author, 60)
    title = f"{commit.id[:10]} by {author} touches {domains}, unapproved: {_subject(runner, commit)}"
    data = {
        "author": author,
        "date": commit.at.isoformat(),
        "domains": sensitive.domains,
        "paths": [scrub(path) for path in list(sensitive.edits)[:50]],
    }
    return Found(commit.id, title, data=data)
