"""What is left of paid work when its replay conflicts. No conflict marker is ever put into a file."""

from loopd.engine.open_run import OpenRun
from loopd.engine.work import proposals, unfinished
from loopd.git import proposal as commits
from loopd.git.diff import changes
from loopd.text import redact

FILE = "conflicts.diff"
WHY = (
    "They hold what still fits of the last change. Its edits to the other files are in "
    f"$LOOPD_HANDOFF/{FILE}: work them into those files as they now are."
)


def keep_what_fits(opened: OpenRun) -> None:
    """For an agent to go on from. A command costs nothing, and starts afresh."""
    with opened.saving() as session:
        proposals.drop_kept(session, opened.run)
    last = opened.proposal
    if last is None or not opened.loop.worker or not opened.loop.worker[0].agent:
        return
    commit = commits.replay_what_fits(opened.space, last.commit, last.base)
    if commit is None:
        return
    try:
        draft = proposals.from_commit(opened, commit, last.output, last.summary)
    except commits.Unproposable:
        return
    fitted = {each.path for each in draft.changes}
    made = changes(opened.space.git, last.base, last.commit)
    rest = "".join(each.patch for each in made if each.path not in fitted)
    unfinished.handoff(opened).mkdir(exist_ok=True)
    (unfinished.handoff(opened) / FILE).write_text(opened.runner.masked(redact(rest)), errors="replace")
    unfinished.keep_draft(opened, draft, 0, WHY)
