"""demo: the real engine, on a sample shop."""

import shlex
import sys
import time
from pathlib import Path
from threading import Thread

import click
from sqlmodel import col, select

from loopd.cli.history import print_runs
from loopd.cli.init import start_folder
from loopd.cli.output import say
from loopd.config import editor, yaml
from loopd.daemon import logs
from loopd.daemon.serve import serve
from loopd.engine.context import Engine
from loopd.engine.queries import history, status
from loopd.engine.state import ticks
from loopd.errors import LoopdError
from loopd.git.command import Git
from loopd.sandbox.machine import require_linux
from loopd.store.tables import Job
from loopd.web import access

FILES = Path(__file__).with_suffix(".yaml")
MARK = "shop/tools/round_refunds.py"


@click.command("demo")
@click.pass_obj
def demo_command(root: Path) -> None:
    """Make a sample shop with three loops, and serve them. A folder that is in use gets ./loopd-demo."""
    require_linux("`loopd demo`")
    root = next((each for each in (root, root / "loopd-demo") if _is_free(each)), root / "loopd-demo")
    if not _is_free(root):
        raise LoopdError(f"{root} holds other files. Name an empty folder with -C FOLDER.")
    if not (root / MARK).exists():
        _lay_out(root)
    say(f"A sample shop and three loops are in {root}.", bold=True)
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
    except LoopdError as error:
        say(str(error))
    while _is_busy(engine):
        time.sleep(0.1)
    say()
    with engine.db.read() as session:
        print_runs(history.recent_runs(session, None, None, 10), "No runs.")
    folder = shlex.quote(str(engine.root))
    program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "loopd" else "loopd"
    say(f"\nWhat landed is on branches: git -C {folder}/shop branch")
    for each in status.pending(engine):
        waits = f"{each.run.loop} waits for you. {each.approval.why}"
        say(f"\n{waits} In another terminal:", fg="yellow", bold=True)
        for verb in ("show", "approve"):
            say(f"  {program} -C {folder} {verb} {each.approval.id}")
    if link := access.link(engine.state):
        say(f"\nThe dashboard: {link}", bold=True)
    else:
        say(f"\nThe dashboard is not up. Give `web` a free port in {folder}/loopd.yaml.")
        say(f"Then this prints its link: {program} -C {folder} status --link")
    say("\nThe daemon is still running: edit a file in loops/, or stop it with Ctrl-C.")


def _is_busy(engine: Engine) -> bool:
    with engine.db.read() as session:
        return bool(
            session.exec(select(Job.id).where(col(Job.kind).in_(["tick", "attempt", "apply"]))).first()
        )
