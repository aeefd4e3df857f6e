"""init: start a folder."""

from pathlib import Path

import click

from loopd.cli.output import say
from loopd.config import editor
from loopd.config.folder import SETTINGS
from loopd.config.step import Sandbox, SandboxKind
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
_BEST_FIRST: tuple[SandboxKind, ...] = ("docker", "bubblewrap")
_APPARMOR = (
    "On Ubuntu 24.04 and later, AppArmor keeps bubblewrap from making user namespaces. Give bwrap a "
    "profile that allows `userns`, or set the sysctl kernel.apparmor_restrict_unprivileged_userns=0."
)
_HOST = "`sandbox: host` isolates nothing: an agent can read your files and keys, and reach your network."


@click.command("init")
@click.option("--sandbox", type=click.Choice([*_BEST_FIRST, "host"]), help="Default: the best that works.")
@click.pass_obj
def init_command(root: Path, sandbox: SandboxKind | None) -> None:
    """Start a loopd folder here. Files that exist are kept; the editor's schemas are renewed."""
    chosen, faults = _choose((sandbox,) if sandbox else _BEST_FIRST)
    made = start_folder(root, chosen)
    say(f"Wrote {', '.join(made)} in {root}.")
    if SETTINGS in made:
        _explain(chosen, faults)
    say("Next: `loopd new NAME` adds a loop, `loopd validate` checks it, and `loopd run NAME` tries it.")


def _choose(candidates: tuple[SandboxKind, ...]) -> tuple[SandboxKind, dict[SandboxKind, str]]:
    """The first that works. If none does: the last, and what is wrong with each."""
    faults = {}
    for kind in candidates:
        fault = kinds.unavailable(Sandbox(kind=kind))
        if not fault:
            return kind, {}
        faults[kind] = fault
    return candidates[-1], faults


def _explain(chosen: SandboxKind, faults: dict[SandboxKind, str]) -> None:
    if chosen == "host":
        say(_HOST, fg="yellow")
    elif not faults:
        say(f"Steps will run under {chosen}.")
    else:
        say(f"loopd.yaml says `sandbox: {chosen}`, but no step can run here yet.", fg="yellow")
        for kind, fault in faults.items():
            say(f"- {kind}: {fault}")
        if "bubblewrap" in faults:
            say(_APPARMOR)
        say(f"You can also write `host` there yourself. {_HOST}")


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
