"""APPLY. Where `run.intent` is already set, an earlier try may have landed, and each effect looks first."""

from collections.abc import Callable

from loopd.config.loop import ApplyCommand
from loopd.engine.apply import landing, pull_request
from loopd.engine.open_run import Case, open_case
from loopd.engine.state import notices, runs
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import host_env
from loopd.errors import Refused


def apply(claim: Claim) -> None:
    with open_case(claim) as case:
        how = case.loop.apply
        if isinstance(how, ApplyCommand):
            run_command(case, how)
        else:
            EFFECTS[how](case)


def branch(case: Case) -> None:
    (remote, proposal), name = landing.parts(case), landing.branch_name(case)
    # Someone may have added to the branch, or merged and deleted it, since.
    holders = (each for each in (name, case.run.branch) if remote.tip(each)[1])
    if case.run.intent and any(remote.descends(remote.fetch(each)[1], proposal.commit) for each in holders):
        landing.finish(case, name)
    elif landing.begin(case):
        landing.push_branch(case)
        landing.finish(case, name)


def merge(case: Case) -> None:
    remote, proposal = landing.parts(case)
    target, tip = remote.fetch(case.run.branch)
    if tip != proposal.base and remote.descends(tip, proposal.commit):
        landing.finish(case, proposal.commit)
    elif tip != proposal.base and case.run.intent and not remote.descends(tip, proposal.base):
        landing.ask_outcome(case, f"The merge was interrupted, and {target} has been rewritten since.")
    elif tip != proposal.base:
        _start_over(case, "replay")
    elif remote.is_checked_out(target):
        raise Refused(
            f"{target} is checked out in {remote.url}, and merging would leave its files behind. "
            "Use a bare repository, or apply: branch."
        )
    elif landing.begin(case):
        if remote.push(case.space.git, proposal.commit, target, expect=proposal.base):
            landing.finish(case, proposal.commit)
        else:
            _start_over(case, "apply")


def _start_over(case: Case, stage: str) -> None:
    with case.saving(last=True) as session:
        case.run.intent = False
        runs.schedule(session, case.run, stage)


def report(case: Case) -> None:
    assert case.proposal
    if landing.begin(case):
        with landing.landed(case, "report") as session:
            run, text = case.run, case.proposal.output or case.proposal.summary
            notices.send(session, case.config, f"{run.loop}: {run.title}", text, loop=run.loop, run=run.id)


def run_command(case: Case, how: ApplyCommand) -> None:
    if case.run.intent:
        landing.ask_outcome(case, "loopd stopped while apply.run was running.")
        return
    host_env("apply", how.env)
    given = _lay_out(case)
    if not landing.begin(case):
        return
    done = case.bench.on_host("apply", how.run, how.env, given)
    if done.timed_out:
        landing.ask_outcome(case, f"apply.run {case.bench.describe(done, how.env)}")
    elif done.exit_code:
        raise Refused(f"apply.run {case.bench.describe(done, how.env)}")
    else:
        landing.finish(case, "command")


def _lay_out(case: Case) -> dict[str, str]:
    space, proposal = case.space, case.proposal
    assert proposal
    space.checkout(proposal.commit)
    patch = "diff-tree", "-r", "-p", "--binary", space.base_tree, proposal.commit
    diff = space.git.raw(*patch) if proposal.files else b""
    files = {"LOOPD_DIFF": diff, "LOOPD_OUTPUT": proposal.output.encode()}
    for name, content in files.items():
        (space.root / name).write_bytes(content)
    return {"LOOPD_COMMIT": proposal.commit, **{name: str(space.root / name) for name in files}}


EFFECTS: dict[str, Callable[[Case], None]] = {
    "branch": branch,
    "pull-request": pull_request.land,
    "merge": merge,
    "report": report,
}
