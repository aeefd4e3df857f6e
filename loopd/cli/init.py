"""init: start a folder."""

from pathlib import Path

import click

from loopd.cli.output import say
from loopd.config import editor
from loopd.config.folder import SETTINGS
from loopd.config.step import SandboxKind
from loopd.sandbox import kinds

_SETTINGS = """\
timezone: UTC
sandbox: {sandbox}

# To decide in Slack, set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, and fill these in.
# slack:
#   channel: C0123456
# approvers:
#   default: {{who: [U0123456]}}
"""
_POLICY = """\
# What you write here adds to the built-in policy.
#
# domains:
#   payments: {paths: ["src/ledger/**"]}
# catalogue:
#   no-print:
#     message: Use the logger, not print.
#     paths: ["**/*.py"]
#     forbid: '\\bprint\\('
"""
HOST_WARNING = (
    "Neither bubblewrap nor Docker with loopd's image works here, so loopd.yaml says `sandbox: host`. "
    "That isolates nothing: an agent can read your files and keys, and reach your network. "
    "Install bubblewrap, then change it."
)


@click.command("init")
@click.pass_obj
def init_command(root: Path) -> None:
    """Start a loopd folder here. Files that exist are kept; the editor's schemas are renewed."""
    sandbox = kinds.best()
    made = start_folder(root, sandbox)
    say(f"Wrote {', '.join(made)} in {root}.")
    if SETTINGS in made and sandbox == "host":
        say(HOST_WARNING, fg="yellow")
    elif SETTINGS in made:
        say(f"Steps will run under {sandbox}.")
    say("Next: `loopd new NAME` adds a loop, `loopd validate` checks it, and `loopd run NAME` tries it.")


def start_folder(root: Path, sandbox: SandboxKind) -> list[str]:
    for name in ("loops", "policies"):
        (root / name).mkdir(parents=True, exist_ok=True)
    editor.write_schemas(root)
    files = {
        SETTINGS: editor.header("settings") + _SETTINGS.format(sandbox=sandbox),
        "policies/team.yaml": editor.header("policy") + _POLICY,
    }
    new = [name for name in files if not (root / name).exists()]
    for name in new:
        (root / name).write_text(files[name])
    return [*new, f"{editor.FOLDER}/"]
