"""checkout: a run's latest proposal as a clone, to finish by hand."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from loopd.cli import session as here
from loopd.cli.output import json_option, print_json, say
from loopd.engine.context import Engine
from loopd.engine.queries.options import from_anywhere
from loopd.engine.state import runs
from loopd.errors import Refused
from loopd.git import handover
from loopd.git.remote import Remote
from loopd.store.tables import Content, Proposal, Run
from loopd.store.words import LIVE
from loopd.text import one_line, plural, scrub


@click.command("checkout")
@click.argument("run_id", metavar="ID")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@json_option
@click.pass_obj
def checkout_command(root: Path, run_id: str, folder: Path, as_json: bool) -> None:
    """Make FOLDER a clone with the run's latest work on a branch, to finish by hand."""
    if folder.exists() and any(folder.iterdir()):
        raise Refused(f"{folder} is not empty. Name a new folder.")
    engine, config = here.open_engine(root)
    run, proposal, bundle = _latest_work(engine, run_id)
    # Not the run's own branch, which loopd may yet push.
    branch = f"by-hand/{run.loop}/{run.id}"
    with TemporaryDirectory() as scratch:
        remote = _remote_with_base(engine, run, proposal, Path(scratch))
        handover.clone(folder.resolve(), remote, proposal.base, proposal.commit, bundle, branch)
    with engine.db.write() as session:
        runs.record(session, run, "work.checked-out", here.actor(engine, config), commit=proposal.commit)
    if as_json:
        where = {"folder": str(folder.resolve()), "branch": branch}
        print_json({"run": run.id, **where, "base": proposal.base, "commit": proposal.commit})
        return
    files = plural(len(proposal.files), "file")
    say(f"{folder} holds attempt {proposal.attempt} on the branch {branch}. Its last commit changes {files}.")
    _caveats(root, run, proposal)


def _latest_work(engine: Engine, run_id: str) -> tuple[Run, Proposal, bytes]:
    with engine.db.read() as session:
        run = runs.find(session, run_id)
        ids = [each for each in (run.kept_id, run.proposal_id) if each]
        work = [session.get_one(Proposal, each) for each in ids]
        proposal = next((each for each in work if each.files), None)
        if proposal is None:
            raise Refused(f"Run {run.id} has changed no file. `loopd logs {run.id}` shows what it did.")
        bundle = session.get_one(Content, proposal.id).bundle
    if not bundle:
        cause = "held a secret, so its commit was deleted"
        raise Refused(f"The proposal {cause}. `loopd show {run.id}` has the diff, with the secret masked.")
    return run, proposal, bundle


def _remote_with_base(engine: Engine, run: Run, proposal: Proposal, scratch: Path) -> Remote | None:
    if not run.repo:
        return None
    remote = engine.remote(run.repo)
    # The daemon could not change what another account left in its mirror.
    if not engine.state.exists() or engine.state.stat().st_uid != os.getuid():
        remote = replace(remote, mirror=scratch / "mirror")
    if not remote.ensure(proposal.base, run.branch):
        cause = f"{scrub(run.repo)} no longer has the proposal's base, {proposal.base[:10]}"
        raise Refused(f"{cause}. `loopd show {run.id}` has the diff.")
    return remote


def _caveats(root: Path, run: Run, proposal: Proposal) -> None:
    if proposal.unfinished:
        say(f"The worker had not finished. {proposal.unfinished}", fg="yellow")
    for objection in proposal.objections:
        say(f"Objection: {one_line(objection.text, 300)}", fg="yellow")
    say("Read it before you run it. What you push from there does not pass loopd's gate.")
    if run.state in LIVE:
        cancel = from_anywhere(f"loopd cancel {run.id}", root)
        say(f"The run is {run.state}, and may still land. To end it: {cancel}")
