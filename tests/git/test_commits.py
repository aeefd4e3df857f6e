"""The commit that a loop makes, and the branch that it lands on."""

import subprocess
from pathlib import Path

import pytest

from loopd.store.tables import Proposal, StepLog
from tests.support import servers
from tests.support.team import HARMLESS

AUTHOR = "Shop Bot <team@example.com>"
DCO_HOOK = """#!/bin/sh
while read old new ref; do
    for commit in $(git rev-list $new --not --all); do
        signers=$(git log -1 --format='%(trailers:key=Signed-off-by,valueonly)' $commit)
        echo "$signers" | grep -qxF "$(git log -1 --format='%an <%ae>' $commit)" && continue
        echo 'No sign-off.'; exit 1
    done
done
"""


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


@pytest.fixture
def key(tmp_path):
    return new_key(tmp_path / "key")


def test_the_signed_commit_that_was_approved_lands_and_a_replay_is_signed_again(team, shop, key):
    hook = shop.path / ".git/hooks/pre-receive"
    hook.write_text(DCO_HOOK)
    hook.chmod(0o755)
    signers = key.with_name("signers")
    signers.write_text(f"team@example.com {key.with_suffix('.pub').read_text()}")
    shop.git("config", "gpg.ssh.allowedSignersFile", str(signers))
    team.settings(commit={"author": AUTHOR, "message": "no", "sign_off": True, "signing_key": "../key"})
    own = {"message": "chore: {{ title }}"}
    team.loop(description="Update @scope/pkg", worker=HARMLESS, apply="merge", commit=own)

    shop.git("config", "core.bare", "true")
    team.tick()
    approved = team.rows(Proposal)[-1].commit
    assert team.decide().result == approved == shop.git("rev-parse", "main")

    team.tick()
    moved = shop.git("commit-tree", "-p", "main", "-m", "Meanwhile", "main^{tree}")
    shop.git("update-ref", "refs/heads/main", moved)
    assert team.decide().state == "applied"
    log = shop.git("log", "main", "--grep=@scope/pkg", "--format=%G? %cn <%ce> %s")
    assert log.splitlines() == [f"G {AUTHOR} chore: Update @scope/pkg"] * 2

    team.loop(worker=HARMLESS, commit={"sign_off": False})
    assert "No sign-off." in team.tick().detail


@pytest.mark.parametrize("fault", ["missing", "passphrase", "readable"])
def test_an_unusable_key_is_told_before_the_worker_runs(team, tmp_path, fault):
    key = tmp_path / "key"
    if fault == "passphrase":
        new_key(key, "open sesame")
    elif fault == "readable":
        new_key(key).chmod(0o644)
    team.settings(commit={"signing_key": str(key)})
    team.loop(worker=HARMLESS)
    assert f"commit.signing_key {key}" in team.tick().detail
    assert not team.rows(StepLog)
    (warning,) = team.json("validate")["warnings"]
    assert warning["file"] == "loopd.yaml"
    assert warning["message"] in team.cli("doctor").stdout.replace("\n", " ")


def test_a_key_that_the_sandbox_would_show_is_refused(team, tmp_path, monkeypatch):
    (tmp_path / "tools").mkdir()
    key = new_key(tmp_path / "tools/key")
    monkeypatch.setenv("PATH", str(key.parent), prepend=":")
    team.loop(worker=HARMLESS, sandbox="bubblewrap", commit={"signing_key": str(key)})
    assert "which the sandbox shows" in team.tick().detail


@pytest.mark.parametrize("commit", [{"author": "bot"}, {"author": "A\nB <a@b>"}, {"message": "{{ titel }}"}])
def test_a_bad_setting_has_its_line(team, commit):
    team.loop(worker=HARMLESS, commit=commit)
    (error,) = team.json("validate")["errors"]
    assert (error["line"], error["message"].split(":")[0]) == (2, f"commit.{next(iter(commit))}")


@pytest.mark.parametrize("how", ["-m", "-c"])
def test_a_run_that_waits_follows_a_renamed_default_branch(team, shop, how):
    team.loop(worker=HARMLESS, apply="merge")
    team.tick()
    shop.git("branch", how, "main", "trunk")
    shop.git("checkout", "-q", "trunk")
    shop.commit({"other.txt": ""})
    shop.git("config", "core.bare", "true")
    run = team.decide()
    assert (run.state, run.branch, run.result) == ("applied", "trunk", shop.git("rev-parse", "trunk"))


def test_a_default_with_another_history_is_no_rename(team, shop):
    team.loop(worker=HARMLESS, apply="merge")
    team.tick()
    shop.git("checkout", "-q", "--orphan", "pages")
    shop.commit({}, "Start again")
    assert team.decide().result == shop.git("rev-parse", "main")


def test_giteas_rule_takes_the_signed_commit_and_no_other(team, key, monkeypatch):
    with servers.gitea() as gitea:
        gitea.api("POST", "/user/repos", name="shop", auto_init=True, default_branch="main")
        gitea.api("POST", "/user/keys", title="bot", key=Path(f"{key}.pub").read_text())
        gitea.trust_ssh_keys()
        rule = {"rule_name": "main", "enable_push": True, "require_signed_commits": True}
        gitea.api("POST", "/repos/team/shop/branch_protections", **rule)
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        team.settings(forges={gitea.host: {"kind": "gitea"}}, commit={"author": AUTHOR})
        loop = {"repo": f"http://{gitea.host}/team/shop.git", "worker": HARMLESS, "approval": "sensitive"}

        team.loop("unsigned", **loop, apply="merge")
        assert "unverified commit" in team.tick("unsigned").detail
        team.loop(**loop, apply="merge", commit={"signing_key": str(key)})
        run = team.tick()
        landed = gitea.api("GET", "/repos/team/shop/branches/main")["commit"]
        assert (landed["id"], landed["verification"]["verified"]) == (run.result, True)
