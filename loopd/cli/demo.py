"""demo: the real engine, on a sample shop."""

import shlex
import sys
import time
from pathlib import Path
from threading import Thread

import click
from sqlmodel import col, select

from loopd.cli import session as here
from loopd.cli.history import print_runs
from loopd.cli.init import start_folder
from loopd.cli.output import say
from loopd.config import editor, yaml
from loopd.daemon import logs
from loopd.daemon.serve import serve
from loopd.engine.context import Engine
from loopd.engine.gate import decisions
from loopd.engine.queries import history, status
from loopd.engine.state import ticks
from loopd.errors import LoopdError
from loopd.git.command import Git
from loopd.sandbox.machine import require_linux
from loopd.store.tables import Job, Proposal
from loopd.web import access

FILES = Path(__file__).with_suffix(".yaml")
MARK = "shop/tools/round_refunds.py"
ASKING_LOOP = "fill-in-hours"
ANSWER = "9 to 5, Monday to Saturday"


@click.command("demo")
@click.pass_obj
def demo_command(root: Path) -> None:
    """Make a sample shop with five loops, and serve them. A folder that is in use gets ./loopd-demo."""
    require_linux("`loopd demo`")
    root = next((each for each in (root, root / "loopd-demo") if _is_free(each)), root / "loopd-demo")
    if not _is_free(root):
        raise LoopdError(f"{root} holds other files. Name an empty folder with -C FOLDER.")
    if not (root / MARK).exists():
        _lay_out(root)
    say(f"A sample shop and its loops are in {root}.", bold=True)
    say("The engine is real. The workers and the reviewer are small scripts on the host, not agents.\n")
    logs.start(as_json=False)
    engine = Engine(root)
    serve(engine, ready=Thread(target=_tour, args=[engine], daemon=True).start)


def _is_free(folder: Path) -> bool:
    return (folder / MARK).exists() or not any(folder.glob("*"))


def _lay_out(root: Path) -> None:
    start_folder(root, "host")
    for name, text in yaml.parse(FILES.read_bytes(), FILES.name).data.items():
        header = editor.header("loop") if name.startswith("loops/") else ""
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(header + text.replace("PYTHON", f"exec {shlex.quote(sys.executable)}"))
    git = Git(root / "shop")
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("-c", "user.name=loopd", "-c", "user.email=loopd@localhost", "commit", "-q", "-m", "Open the shop")


def _tour(engine: Engine) -> None:
    try:
        for name in engine.config().loops:
            ticks.fire(engine, name, "demo")
        _wait_for_work(engine)
        _answer_the_question(engine)
    except LoopdError as error:
        say(str(error))
    _wait_for_work(engine)
    say()
    with engine.db.read() as session:
        print_runs(history.recent_runs(session, None, None, 10), "No runs.")
    folder = shlex.quote(str(engine.root))
    program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "loopd" else "loopd"
    command = f"{program} -C {folder}"
    say(f"\nWhat landed is on branches: git -C {folder}/shop branch")
    for each in status.pending(engine):
        _tell_what_waits(engine, each, command)
    if link := access.link(engine.state):
        say(f"\nThe dashboard: {link}", bold=True)
    else:
        say(f"\nThe dashboard is not up. Give `web` a free port in {folder}/loopd.yaml.")
        say(f"Then this prints its link: {command} status --link")
    say("\nThe daemon is still running: edit a file in loops/, or stop it with Ctrl-C.")


def _answer_the_question(engine: Engine) -> None:
    for each in status.pending(engine):
        approval = each.approval
        if each.run.loop == ASKING_LOOP and approval.reason == "question":
            say(f"\n{each.run.loop} asks: {approval.why}", fg="yellow", bold=True)
            say(f'The demo answers for you: loopd revise {approval.id} --reason "{ANSWER}"\n')
            config = engine.config()
            voter = here.voter(engine, config)
            decisions.decide(engine, approval.id, voter, "revise", ANSWER, here.directory(config))


def _tell_what_waits(engine: Engine, pending: status.Pending, command: str) -> None:
    approval = pending.approval
    with engine.db.read() as session:
        proposal = session.get_one(Proposal, approval.proposal_id)
    say(f"\n{pending.run.loop} waits for you. {approval.why}", fg="yellow", bold=True)
    say(f"  The worker said: {proposal.summary.strip()}")
    if proposal.hits:
        hit = proposal.hits[0]
        say(f"  loopd found in {hit.path}: {hit.reason}")
    verb = "reject" if "checks" in approval.domains else "approve"
    say("  In another terminal:")
    say(f"    {command} show {approval.id}")
    say(f"    {command} {verb} {approval.id}")


def _wait_for_work(engine: Engine) -> None:
    work = select(Job.id).where(col(Job.kind).in_(["tick", "attempt", "apply"]))
    while True:
        with engine.db.read() as session:
            if not session.exec(work).first():
                return
        time.sleep(0.1)
