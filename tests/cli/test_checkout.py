import shutil
import subprocess

from tests.support.repo import GIT_ENV
from tests.support.team import PAYMENTS


def git(folder, *args):
    return subprocess.check_output(["git", "-C", folder, *args], env=GIT_ENV, text=True).strip()


def test_a_proposal_is_finished_by_hand_and_pushed(team, shop, tmp_path):
    team.loop(worker=PAYMENTS)
    run = team.tick()
    shop.commit({"later.txt": "The branch has moved on.\n"})
    shutil.rmtree(team.engine.state / "mirrors")
    folder = tmp_path / "new" / "by hand"
    done = team.cli("checkout", team.pending()[0].id, folder)
    assert f"cancel {run.id}" in done.stdout, done.stderr

    shutil.rmtree(team.engine.state / "mirrors")
    assert git(folder, "rev-parse", "HEAD") == team.json("show", run.id)["commit"]
    assert git(folder, "status", "--porcelain") == "" and (folder / "payments/refund.py").exists()
    git(folder, "commit", "--allow-empty", "-qm", "Finish it")
    git(folder, "push", "-q", "origin", "HEAD")
    assert shop.git("log", "-1", "--format=%s", f"by-hand/job/{run.id}") == "Finish it"
    assert "work.checked-out" in team.events()
    assert "is not empty" in team.cli("checkout", run.id, folder).stderr


def test_a_run_with_no_change_leaves_no_folder(team, tmp_path):
    team.loop(worker="true")
    done = team.cli("checkout", team.tick().id, tmp_path / "clone")
    assert done.returncode == 1 and "has changed no file" in done.stderr
    assert not (tmp_path / "clone").exists()
