"""Nothing that a forced push removed comes back."""

import shutil

import pytest

from loopd.git.remote import Remote
from loopd.store.tables import StepLog
from tests.support.forges.back_ends import driving
from tests.support.team import HARMLESS, crash

pytestmark = pytest.mark.long

WORKER = f"{HARMLESS}; rm -f shop/catalog.py; mkdir -p a/b; echo $LOOPD_ATTEMPT >> 'a/b/[new].txt'"
README = "".join(f"Line {number} of the story of the shop.\n" for number in range(50))


def propose_on_a_leak(team, shop, **keys):
    clean = shop.commit({"README.md": README})
    shop.commit({"dump.sql": "Every customer."})
    shop.git("checkout", "-q", "--detach", clean)
    team.loop(**{"worker": WORKER, "branch": "main", "approval": "always", "checks": ["true"]} | keys)
    team.tick()


def force_push(team, shop, files=None, *, lose_mirror):
    tip = shop.commit(files or {"other.txt": "new"})
    shop.git("branch", "-f", "main", tip)
    if lose_mirror:
        shutil.rmtree(team.root / ".loopd/mirrors")
    return tip


@pytest.mark.parametrize("lose_mirror", [False, True])
@pytest.mark.parametrize("apply", ["branch", "merge", {"run": 'ls "$LOOPD_CHECKOUT" > seen'}])
def test_a_base_that_left_the_branch_is_replayed_under_the_same_approval(team, shop, apply, lose_mirror):
    propose_on_a_leak(team, shop, apply=apply)
    tip = force_push(team, shop, lose_mirror=lose_mirror)
    run = team.decide()
    assert run.state == "applied"
    assert [each.role for each in team.rows(StepLog)][:3] == ["worker", "check", "check"]
    if run.result == "command":
        assert (team.root / "seen").read_text().split() == ["README.md", "a", "other.txt"]
    else:
        assert shop.git("rev-parse", f"{run.result}^") == tip
        files = shop.git("ls-tree", "-r", "--name-only", run.result)
        assert files.split() == ["README.md", "a/b/[new].txt", "other.txt"]


def test_with_the_base_lost_a_file_that_differs_goes_back_to_the_worker(team, shop):
    propose_on_a_leak(team, shop)
    force_push(team, shop, {"README.md": "Cleaned.\n"}, lose_mirror=True)
    assert team.decide().attempts == 2
    assert shop.git("show", f"{team.decide().result}:README.md") == "Cleaned.\nOpen daily."


def test_with_the_base_lost_the_worker_still_goes_on_from_its_files(team, shop):
    propose_on_a_leak(team, shop)
    tip = force_push(team, shop, lose_mirror=True)
    team.decide("revise", reason="More.")
    landed = team.decide().result
    assert shop.git("rev-parse", f"{landed}^") == tip
    assert shop.git("show", f"{landed}:a/b/[new].txt") == "1\n2"


@pytest.mark.parametrize("was_pushed", [False, True])
def test_a_pull_request_is_opened_on_the_new_base(team, tmp_path, monkeypatch, was_pushed):
    with driving("github", tmp_path, monkeypatch) as github:
        clean = github.tip("main")
        github.push("main", {"dump.sql": "Every customer."})
        team.settings(**github.settings)
        team.loop(repo=github.clone_url, worker=HARMLESS, apply="pull-request", approval="always")
        team.tick()
        team.decide(work=False)
        if was_pushed:
            crash(team, monkeypatch, Remote, "push", after=True)
        github.git("update-ref", "refs/heads/main", clean)
        team.work()
        (commit,) = github.branches().values()
        assert len(github.pulls()) == 1
        assert github.git("rev-parse", f"{commit}^").stdout.strip() == clean
