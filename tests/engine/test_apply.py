import pytest

from loopd.engine.apply import landing
from loopd.engine.handlers import HANDLERS, perform
from loopd.engine.host_command import HostCommand
from loopd.engine.state import jobs
from loopd.errors import LoopdError
from loopd.git.remote import Remote
from loopd.store.tables import Job, Proposal, StepLog
from tests.support.stand_in_agent import AGENT, Session
from tests.support.team import HARMLESS, PAYMENTS, crash, hurry

pytestmark = pytest.mark.long

COUNTING = {"run": "echo once >> applied"}


def approved(team, **keys):
    team.loop(**{"worker": PAYMENTS} | keys)
    team.tick()
    return team.decide(work=False)


def move_main(shop, files):
    shop.git("checkout", "-q", "main")
    commit = shop.commit(files)
    shop.git("checkout", "-q", "--detach")
    return commit


@pytest.fixture
def free(team, shop):
    """The shop, with main checked out nowhere."""
    shop.git("checkout", "-q", "--detach")
    return {"apply": "merge", "branch": "main"}


def test_merge_asks_by_default_and_moves_the_target_to_the_approved_commit(team, shop, free):
    team.loop(worker=HARMLESS, **free)
    assert (team.tick().state, team.pending()[0].reason) == ("waiting", "always")
    assert team.decide().result == shop.git("rev-parse", "main") == team.rows(Proposal)[0].commit


def test_merge_refuses_a_checked_out_branch_even_where_git_would_allow_it(team, shop):
    shop.git("config", "receive.denyCurrentBranch", "ignore")
    before = shop.git("rev-parse", "main")
    team.loop(worker=HARMLESS, apply="merge", approval="sensitive")
    assert "is checked out" in team.tick().detail
    assert shop.git("rev-parse", "main") == before


def test_a_moved_base_is_replayed_and_verified_again_under_the_same_approval(team, shop, free):
    approved(team, checks=["true"], **free)
    moved = move_main(shop, {"other.txt": "new"})
    team.work()
    assert (team.runs()[0].state, shop.git("rev-parse", "main^")) == ("applied", moved)
    assert [each.role for each in team.rows(StepLog)] == ["worker", "check", "check"]


def test_an_approval_does_not_carry_over_to_other_blobs(team, shop, free):
    move_main(shop, {"README.md": "1\n2\n3\n4\n5\n"})
    approved(team, worker=HARMLESS, **free)
    moved = move_main(shop, {"README.md": "one\n2\n3\n4\n5\n"})
    team.work()
    assert (team.runs()[0].state, shop.git("rev-parse", "main")) == ("waiting", moved)
    team.decide()
    assert shop.git("show", "main:README.md") == "one\n2\n3\n4\n5\nOpen daily."


def test_an_approval_does_not_overrule_a_check_that_fails_only_after_the_replay(team, shop, free):
    approved(team, checks=["test ! -e other.txt"], max_attempts=1, **free)
    move_main(shop, {"other.txt": "new"})
    team.work()
    assert team.pending()[0].reason == "retry-limit"


def test_a_conflict_goes_back_to_the_worker_on_the_new_base(team, shop, free):
    approved(team, worker=HARMLESS, **free)
    move_main(shop, {"README.md": "A shop.\nClosed.\n"})
    team.work()
    assert team.decide().attempts == 2
    assert shop.git("show", "main:README.md") == "A shop.\nClosed.\nOpen daily."


@pytest.mark.parametrize("other_files", [[], ["menu.txt"]])
def test_an_agent_goes_on_from_a_change_that_conflicts(team, shop, free, agent, other_files):
    carry_over = 'sed -n "s/^+Open/Open/p" "$LOOPD_HANDOFF/conflicts.diff" >> README.md'
    agent.sessions = [Session(f"{HARMLESS}; touch README.md {' '.join(other_files)}"), Session(carry_over)]
    approved(team, worker=AGENT, **free)
    move_main(shop, {"README.md": "A shop.\nClosed.\n"})
    team.work()
    team.decide()
    assert "$LOOPD_HANDOFF/conflicts.diff" in agent.tasks[1].prompt
    assert shop.git("show", "main:README.md") == "A shop.\nClosed.\nOpen daily."
    assert shop.git("diff", "--name-only", "main^", "main").split() == ["README.md", *other_files]


def test_a_replay_does_not_bring_back_what_a_forced_push_removed(team, shop, free):
    first = shop.git("rev-parse", "main")
    move_main(shop, {"regret.txt": "oops"})
    approved(team, **free)
    shop.git("branch", "-f", "main", first)
    team.work()
    assert shop.git("diff", "--name-only", first, "main") == "payments/refund.py"


def test_a_commit_that_arrives_during_the_merge_is_not_overwritten(team, shop, free, monkeypatch):
    approved(team, **free)
    begin, arrived = landing.begin, []

    def raced(opened):
        arrived.append(arrived or move_main(shop, {"other.txt": "new"}))
        return begin(opened)

    monkeypatch.setattr(landing, "begin", raced)
    team.work()
    assert (team.runs()[0].state, shop.git("rev-parse", "main^")) == ("applied", arrived[0])


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("apply", ["branch", "merge"])
def test_a_crash_around_a_push_lands_it_once(team, shop, free, monkeypatch, apply, after):
    approved(team, **free | {"apply": apply})
    crash(team, monkeypatch, Remote, "push", after=after)
    team.work()
    run, commit = team.runs()[0], team.rows(Proposal)[0].commit
    assert (run.state, shop.git("rev-parse", run.result if apply == "branch" else "main")) == (
        "applied",
        commit,
    )


def test_a_branch_that_was_merged_and_deleted_during_downtime_is_not_pushed_again(team, shop, monkeypatch):
    approved(team)
    crash(team, monkeypatch, Remote, "push", after=True)
    (name,) = shop.branches()
    shop.git("merge", name)
    shop.git("branch", "-d", name)
    team.work()
    assert (team.runs()[0].state, shop.branches()) == ("applied", {})


def test_a_crashed_merge_into_a_rewritten_branch_is_an_unknown_outcome(team, shop, free, monkeypatch):
    first = shop.git("rev-parse", "main")
    move_main(shop, {"second.txt": ""})
    approved(team, **free)
    crash(team, monkeypatch, Remote, "push", after=True)
    shop.git("branch", "-f", "main", first)
    team.work()
    assert team.pending()[0].reason == "unknown-outcome"


@pytest.mark.parametrize(
    ("choice", "state", "times"), [("done", "applied", 1), ("again", "applied", 2), ("reject", "rejected", 1)]
)
def test_a_crash_inside_a_command_asks_a_person(team, monkeypatch, choice, state, times):
    approved(team, apply=COUNTING)
    crash(team, monkeypatch, HostCommand, "run", after=True)
    team.work()
    assert team.pending()[0].reason == "unknown-outcome"
    with pytest.raises(LoopdError, match="--outcome"):
        team.decide("approve")
    assert team.decide(choice).state == state
    assert (team.root / "applied").read_text().count("once") == times


def test_a_node_that_wakes_after_losing_its_lease_does_nothing(team):
    approved(team, apply=COUNTING)
    (job,) = team.rows(Job, Job.kind == "apply")
    (frozen,) = jobs.take(team.engine, [job.id])
    with team.engine.db.write() as session:
        session.get(Job, job.id).lease_until = jobs.AT_ONCE
    team.work()
    events = team.events()
    perform(frozen, HANDLERS["apply"])
    assert ((team.root / "applied").read_text(), team.events()) == ("once\n", events)


def test_a_command_gets_the_approved_checkout_diff_and_output(team, shop):
    command = 'cat "$LOOPD_OUTPUT" "$LOOPD_CHECKOUT/README.md" > seen; git -C ../shop apply "$LOOPD_DIFF"'
    approved(
        team, worker=f"{HARMLESS}; printf '\\0' > blob; echo v2 > \"$LOOPD_OUTPUT\"", apply={"run": command}
    )
    team.work()
    assert (team.root / "seen").read_text() == "v2\nA shop.\nOpen daily.\n"
    assert (shop.path / "blob").read_bytes() == b"\0"


@pytest.mark.parametrize(("command", "state"), [("exit 4", "failed"), ("sleep 30", "waiting")])
def test_a_command_that_fails_or_times_out_is_not_run_again(team, command, state):
    approved(team, apply={"run": f"echo once >> applied; {command}"}, limits={"timeout": "2s"})
    team.work()
    hurry(team)
    assert (team.runs()[0].state, (team.root / "applied").read_text()) == (state, "once\n")


def test_an_unreachable_remote_waits_and_recovers(team, shop):
    approved(team)
    away = shop.path.rename(shop.path.with_name("away"))
    team.work()
    assert (team.runs()[0].state, "will try again" in team.runs()[0].detail) == ("waiting", True)
    away.rename(shop.path)
    hurry(team)
    assert list(shop.branches()) == [team.runs()[0].result]


def test_a_remotes_hook_sees_no_secret_and_its_refusal_fails_the_run(team, shop, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-hooks")
    hook = shop.path / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nenv > ../seen; echo Not on Fridays; exit 1\n")
    hook.chmod(0o755)
    team.loop(worker=HARMLESS)
    run = team.tick()
    assert (run.state, "Not on Fridays" in run.detail) == ("failed", True)
    assert "SHOP_TOKEN" not in (shop.path / "seen").read_text()
