from contextlib import suppress

from loopd.forges import forge
from loopd.store.tables import Proposal
from tests.support.team import crash, eventually, hurry

NEW_EACH_TIME = 'echo "Open daily, says $LOOPD_RUN." >> README.md'


def test_pull_requests_on_a_real_gitea(team, gitea_server, monkeypatch):
    gitea = gitea_server
    gitea.api("POST", "/user/repos", name="shop", private=True, auto_init=True, default_branch="main")
    url, pulls = f"http://{gitea.host}/team/shop.git", "/repos/team/shop/pulls"
    monkeypatch.setenv("GITEA_TOKEN", gitea.token)
    team.settings(forges={gitea.host: {"kind": "gitea"}})
    team.loop(repo=url, worker=NEW_EACH_TIME, checks=["true"], apply="pull-request", approval="always")

    # A crash, and the pull request is closed and its branch deleted before loopd is back.
    team.tick()
    run = team.decide(work=False)
    crash(team, monkeypatch, forge, "ensure", after=True)
    gitea.api("PATCH", f"{pulls}/1", state="closed")
    gitea.api("DELETE", f"/repos/team/shop/branches/loopd/job/{run.id}")
    team.work()
    assert team.runs()[0].state == "rejected"

    team.tick()
    assert team.decide().result == f"http://{gitea.host}/team/shop/pulls/2"
    newest, _ = gitea.api("GET", f"{pulls}?state=all")
    assert newest["head"]["sha"] == team.rows(Proposal)[-1].commit
    assert "`true` passed" in newest["body"]

    remark = {"path": "README.md", "new_position": 1, "body": "Say which days."}
    gitea.api("POST", f"{pulls}/2/reviews", event="COMMENT", comments=[remark])
    assert team.json("lessons", "add", "--repo", url, env={"GITEA_TOKEN": gitea.token}) == {"added": 1}

    def merged():
        with suppress(AssertionError):  # Gitea first checks, in the background, that it can
            return gitea.api("POST", f"{pulls}/2/merge", Do="merge") is None

    eventually(merged)
    hurry(team)
    assert [(each.state, each.open) for each in team.runs()] == [("rejected", False), ("applied", False)]

    # A deleted pull request frees its loop's slot. A token that sees nothing is no such evidence.
    team.tick()
    team.decide()
    gitea.api("DELETE", "/repos/team/shop/issues/3")
    for token, outcome in ("", ("applied", True)), (gitea.token, ("rejected", False)):
        monkeypatch.setenv("GITEA_TOKEN", token)
        hurry(team)
        assert (team.runs()[-1].state, team.runs()[-1].open) == outcome
