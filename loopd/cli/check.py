"""`loopd check`: the catalogue and the domains, on a change or on a whole tree."""

import os
import secrets
import sys
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import click

from loopd.change import Change
from loopd.cli.hook import team_files
from loopd.cli.output import json_option, print_json, say
from loopd.config.folder import load, load_policy
from loopd.config.policy import Policy, built_in
from loopd.errors import ConfigError, Exit, LoopdError
from loopd.git import diff, files
from loopd.git.local import Local, local
from loopd.policy.catalogue import entries as catalogue
from loopd.policy.catalogue.entries import Entries, printable
from loopd.policy.domains import detect as domains
from loopd.results import Hit
from loopd.steps.scan import MAX_REPORT, Scan, asked_in_vain, scan_change, scan_tree
from loopd.steps.scan_history import add_removed, scan_history
from loopd.steps.task import Result, Task
from loopd.text import one_line, plural

COMMAND_SECONDS = 1200
HITS_SHOWN = 10


@click.command("check")
@click.argument("revisions", metavar="[BASE..HEAD]", required=False)
@click.option("--repo", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Default: here.")
@click.option("--all", "whole", is_flag=True, help="Check every file: as it is now, or in a given commit.")
@click.option("--staged", is_flag=True, help="Check what is staged, as a pre-commit hook should.")
@click.option("--tag", "tags", multiple=True, help="Only the entries with this tag or name. Repeatable.")
@click.option("--brief", metavar="PATH", multiple=True, help="Say what to mind before editing this path.")
@click.option("--classify", is_flag=True, help="Also ask the classifier about the change.")
@click.option("--fail-on-domain", is_flag=True, help="Exit 1 if the change touches a sensitive domain.")
@json_option
@click.option("--sarif", "as_sarif", is_flag=True, help="Print SARIF.")
@click.pass_obj
def check_command(
    folder: Path,
    revisions: str | None,
    repo: Path | None,
    whole: bool,
    staged: bool,
    tags: tuple[str, ...],
    brief: tuple[str, ...],
    classify: bool,
    fail_on_domain: bool,
    as_json: bool,
    as_sarif: bool,
) -> None:
    """Run the catalogue and the domains on uncommitted work, a range or a whole tree."""
    if (staged and revisions) or (as_json and as_sarif):
        raise click.UsageError("Give a range or --staged, and --json or --sarif, but not both.")
    if brief and (revisions or whole or staged or as_sarif):
        raise click.UsageError("--brief checks nothing, so it goes with --repo, --tag and --json only.")
    if (classify or fail_on_domain) and (whole or brief):
        raise click.UsageError(
            "--classify and --fail-on-domain judge a change, and --all and --brief do not."
        )
    tags = tuple(tag.strip() for each in tags for tag in each.split(","))
    here = (repo or Path.cwd()).resolve()
    with local(here, None if repo else os.environ.get("GIT_INDEX_FILE")) as source:
        folder, policy = _policy(folder, source)
        policy = policy.within(folder, *source.names())
        entries = catalogue.select(policy, tags)
        if brief:
            _brief(source, [here / path for path in brief], entries, policy, as_json)
            return
        examine = _examine_tree if whole else _examine_change
        scan, hits = examine(source, revisions, staged, folder, entries, policy)
        if classify:
            changes = diff.changes(source.git, *_ends(source, revisions, staged))
            hits = _classify(folder, policy, changes, scan) + hits
    if as_sarif:
        from loopd.cli.sarif import sarif

        print_json(sarif(scan, entries, hits, domains_fail=fail_on_domain))
    elif as_json:
        print_json(_data(scan, hits, entries))
    else:
        _show(scan, hits, entries)
    if scan.violations or (fail_on_domain and hits):
        sys.exit(Exit.FAILED)
    unproven = scan.broken or (whole and asked_in_vain(scan, tags, policy))
    sys.exit(Exit.INCONCLUSIVE if unproven else Exit.FINE)


def _policy(folder: Path, source: Local) -> tuple[Path, Policy]:
    """Rules kept in a repository hold in its subfolders too. Other tools also use the name policies/."""
    if not folder.is_dir():
        raise LoopdError(f"{folder} is not a folder. Correct -C.")
    above = [each for each in folder.parents if source.top and each.is_relative_to(source.top)]
    for each in folder, *above:
        policies = each / "policies"
        if not policies.is_dir() or not any(policies.iterdir()):
            continue
        if (each / "loops").is_dir() or team_files(each):
            return each, load_policy(each)
        say(f"Passed over {policies}: no file there has a key of a loopd policy.", err=True)
    return folder, built_in()


def _ends(source: Local, revisions: str | None, staged: bool) -> tuple[str, str]:
    if revisions:
        return source.between(revisions)
    return source.head(), source.uncommitted(staged=staged)


def _classify(folder: Path, policy: Policy, changes: list[Change], scan: Scan) -> list[Hit]:
    """A classifier that gives no answer is a broken rule of the scan."""
    from loopd.classifier import alone

    config = load(folder)
    if config.blockers:
        raise ConfigError(*config.blockers)
    found = alone.classify(replace(config, policy=policy), alone.teams_classifier(config), changes)
    if found.failure:
        scan.broken["classifier"] = found.failure
        scan.inconclusive["classifier"] = found.failure
    return found.hits


def _examine_change(
    source: Local, revisions: str | None, staged: bool, folder: Path, entries: Entries, policy: Policy
) -> tuple[Scan, list[Hit]]:
    base, head = _ends(source, revisions, staged)
    changes = [replace(each, path=printable(each.path)) for each in diff.changes(source.git, base, head)]
    run = partial(_run, source, head, folder, policy)
    all_paths = partial(files.paths, source.git, head)
    salt = secrets.token_hex()
    scan = scan_change(files.with_utf16(source.git, changes), entries, policy, run, all_paths, salt)
    if revisions:
        add_removed(scan, scan_history(source.git, source.commits(revisions), entries, policy, salt))
    return scan, domains.detect(changes, policy)


def _examine_tree(
    source: Local, revision: str | None, staged: bool, folder: Path, entries: Entries, policy: Policy
) -> tuple[Scan, list[Hit]]:
    if revision:
        tree = source.between(revision)[1] if ".." in revision else source.tree(revision)
    else:
        tree = source.uncommitted(staged=staged) if source.top else source.head()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loopd", "scans")
    run = partial(_run, source, tree, folder, policy)
    return scan_tree(source.git, tree, entries, policy, run, cache), []


def _run(source: Local, tree: str, folder: Path, policy: Policy, command: str) -> Result:
    from loopd.config.step import Sandbox, Step
    from loopd.steps.run import run_setup, run_step

    config = load(folder)
    if config.blockers:
        raise ConfigError(*config.blockers)
    sandbox = config.settings.sandbox_for(Sandbox())
    with source.copy(tree) as checkout:
        task = partial(Task, tree=checkout, sandbox=sandbox, settings=config.settings, policy=policy)
        task = partial(task, timeout=COMMAND_SECONDS, with_services=False)
        for each in sandbox.setup:
            if (done := run_setup(task(Step(run=each)))).exit_code != 0:
                return Result("error", f"setup failed: {one_line(done.detail or done.stderr[-300:], 300)}")
        return run_step(task(Step(run=command), max_printed=MAX_REPORT))


def _brief(source: Local, targets: list[Path], entries: Entries, policy: Policy, as_json: bool) -> None:
    paths = [printable(path) for target in targets for path in source.files_at(target)]
    relevant = {
        name: entry
        for name, entry in entries.items()
        if any(catalogue.applies(name, entry, policy, path) for path in paths)
    }
    hits = domains.detect([Change(path, old="", new="") for path in paths], policy)
    briefing = catalogue.briefing(relevant, paths)
    if as_json:
        print_json(_data(Scan({}), hits, {}) | {"briefing": briefing, "rules": list(relevant)})
    else:
        say(briefing or "No catalogue entry applies here.")
        _show_domains(hits)


def _data(scan: Scan, hits: list[Hit], entries: Entries) -> dict[str, object]:
    return vars(scan) | {
        "violations": [each.fields() for each in scan.violations],
        "left_out": [name for name in entries if name not in scan.examined],
        "domains": sorted({hit.domain for hit in hits}),
        "evidence": [asdict(hit) for hit in hits],
    }


def _show(scan: Scan, hits: list[Hit], entries: Entries) -> None:
    for each in scan.violations:
        say(
            f"{each.path}:{each.line}: {each.rule}: {one_line(each.message, 500)} ({each.severity})", fg="red"
        )
        say(f"    {each.excerpt}")
        if each.commit:
            say(f"    Commit {each.commit[:10]} added it, and history still holds it.")
    _show_domains(hits)
    for name, why in scan.inconclusive.items():
        say(f"{name} is {'broken' if name in scan.broken else 'inconclusive'}: {why}", fg="yellow")
    for why, count in Counter(scan.skipped.values()).items():
        first = next(path for path in scan.skipped if scan.skipped[path] == why)
        say(f"Not read ({why}): {first}{f' and {count - 1:,} more' if count > 1 else ''}", dim=True)
    if left_out := [name for name in entries if name not in scan.examined]:
        say(f"Left out, for want of a reviewer or a change: {', '.join(left_out)}", dim=True)
    found = f"{plural(len(scan.violations), 'violation')} in {plural(scan.files, 'file')}"
    own = sum(map(catalogue.is_teams, scan.examined))
    say(f"{found}, under {plural(len(scan.examined), 'rule')} ({own} of your own).", bold=True)


def _show_domains(hits: list[Hit]) -> None:
    for domain in sorted({hit.domain for hit in hits}):
        own = [hit for hit in hits if hit.domain == domain]
        say(f"Sensitive domain {domain}:", fg="yellow")
        for hit in own[:HITS_SHOWN]:
            line = f":{hit.line}{' (removed)' if hit.removed else ''}" if hit.line else ""
            by = " (classifier)" if hit.source == "classifier" else ""
            say(f"    {hit.path or 'The change'}{line}: {hit.reason}{by}")
        if len(own) > HITS_SHOWN:
            say(f"    and {len(own) - HITS_SHOWN:,} more; --json lists them all")
