"""new: add a loop."""

import json
import os
import re
from pathlib import Path

import click

from loopd import shipped
from loopd.cli.output import say
from loopd.config import editor, folder
from loopd.errors import LoopdError, choices

BLANK = """\
description: Say what this loop is for
# schedule: "0 9 * * mon-fri"    # without one, it runs only when asked
repo: ../your-repository
# detect:
#   run: ./tools/list-work       # prints one finding a line; without it, each tick is one run
worker:
  agent: claude-code
  model: sonnet
  prompt: Say what to do.
# checks:
#   - pytest -q
reviewer:
  agent: claude-code
  model: sonnet
"""
STARTERS = {path.stem: path for path in sorted(shipped.STARTERS.glob("*.yaml"))}


@click.command("new", epilog=f"Starters: {', '.join(STARTERS)}.")
@click.argument("name")
@click.option(
    "--from", "starter", metavar="STARTER", help="Start from a starter loop. Default: NAME, if it is one."
)
@click.option("--repo", help="The repository's path or URL.")
@click.pass_obj
def new_command(root: Path, name: str, starter: str | None, repo: str | None) -> None:
    """Add the loop loops/NAME.yaml."""
    if starter and starter not in STARTERS:
        raise LoopdError(f"There is no starter named {starter}. {choices(starter, STARTERS)}")
    name = name.removesuffix(".yaml").removesuffix(".yml")
    if not folder.is_loop_name(name):
        raise LoopdError(folder.BAD_NAME)
    if not (root / "loops").is_dir():
        raise LoopdError(f"{root} is not a loopd folder. Run `loopd init`, or name one with -C FOLDER.")
    if taken := next(root.glob(f"loops/{name}.y*ml"), None):
        raise LoopdError(f"{taken} exists. Choose another name.")
    source = STARTERS.get(starter or name)
    text = source.read_text() if source else BLANK
    if repo and Path(repo).is_dir() and not (root / repo).is_dir():
        repo = os.path.relpath(repo, root)  # it was typed from here, and will be read from the loopd folder
    if repo:
        text = re.sub(r"(?m)^repo: .*", lambda _: f"repo: {json.dumps(repo, ensure_ascii=False)}", text)
    header = editor.header("loop") if (root / editor.FOLDER).is_dir() else ""
    (root / f"loops/{name}.yaml").write_text(header + text)
    todo = "Set its repo" if "your-repository" in text else "Read it through"
    say(f"Wrote loops/{name}.yaml. {todo}, then try it with `loopd run {name} --dry-run`.")
