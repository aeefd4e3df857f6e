from datetime import timedelta

import pytest

from loopd.clock import now
from loopd.config.settings import Settings
from loopd.errors import Refused, Unavailable
from loopd.forges import forge
from loopd.forges.hosting import forge_of
from loopd.store.tables import Finding, Job
from tests.support.forges.back_ends import driving
from tests.support.forges.driver import WRITER
from tests.support.forges.github import TOKEN
from tests.support.forges.stand_in import ROBOT
from tests.support.team import HARMLESS, PAYMENTS, crash, hurry

pytestmark = pytest.mark.long


@pytest.fixture
def github(team, tmp_path, monkeypatch):
    with driving("github", tmp_path, monkeypatch) as driver:
        team.settings(**driver.settings)
        team.loop(repo=driver.clone_url, worker=HARMLESS, apply="pull-request")
        yield driver


def client_of(github, name="shop"):
    settings = Settings(forges={"127.0.0.1": {"kind": "github", "api_url": github.url}})
    return forge_of(f"{github.url}/team/{name}", settings)


def test_the_body_carries_checks_verdict_and_approvers_as_text(team, github):
    worker = f"{PAYMENTS}; echo '``` @everyone closes #1'"
    team.loop(
        repo=github.clone_url, worker=worker, checks=["true"], reviewer="echo Sound.", apply="pull-request"
    )
    team.tick()
    run, (pull,) = team.decide(), github.pulls()
    assert (run.state, run.result) == ("applied", f"{github.url}/team/shop/pull/1")
    assert all(each in pull.body for each in ("`true` passed", "Sound.", "login:owner (payments)"))
    assert not any(each in pull.body for each in ("@everyone", "closes #1"))


@pytest.mark.parametrize("mishap", [(True, 502, {}), (False, 502, {}), (True, 422, {})])
def test_an_unclear_answer_never_makes_a_second_pull_request(team, github, mishap):
    github.mishaps = [mishap]
    team.tick()
    hurry(team)
    assert (team.runs()[0].state, len(github.pulls())) == ("applied", 1)


def test_throttling_is_waited_out(team, github):
    github.mishaps = [(False, 403, {"retry-after": "900"})]
    assert team.tick().state == "waiting"
    assert team.rows(Job, Job.kind == "apply")[0].not_before > now() + timedelta(seconds=800)


def test_throttling_that_looks_like_a_bad_request_is_waited_out_too(team, github):
    github.mishaps, github.excuse = [(False, 422, {})], "Validation Failed: was submitted too quickly"
    assert team.tick().state == "waiting"
    hurry(team)
    assert (team.runs()[0].state, len(github.pulls())) == ("applied", 1)


def test_creations_keep_their_distance(team, github, monkeypatch):
    monkeypatch.setattr("loopd.forges.github.SPACING", 1)
    team.loop(repo=github.clone_url, detect="seq 2", worker=HARMLESS, apply="pull-request")
    team.tick()
    first, second = (each.created for each in github.topics.values())
    assert second - first >= timedelta(seconds=1)


@pytest.mark.parametrize("name", ["shop", "renamed"])
def test_a_netrc_does_not_replace_the_token(github, tmp_path, name):
    (tmp_path / ".netrc").write_text("default login someone password else\n")
    host = client_of(github, name)
    assert host.get(github.add_pull("branch").number).state == "open"


@pytest.mark.parametrize("token", ["", f"“{TOKEN}”", f"{TOKEN}\nmore"])
def test_a_missing_or_mangled_token_is_a_refusal_that_names_its_variable(github, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(Refused, match="GITHUB_TOKEN") as raised:
        client_of(github).find("branch", now())
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "error"),
    [(401, Refused), (403, Refused), (422, Refused), (429, Unavailable), (502, Unavailable)],
)
def test_a_no_is_told_from_an_outage(github, status, error):
    github.mishaps = [(False, status, {})]
    github.push("loopd/a", {})
    with pytest.raises(error, match=github.excuse):
        client_of(github).create("loopd/a", "main", "Title", "Body")


def test_a_pull_request_closed_during_downtime_is_a_rejection_and_not_reopened(team, github, monkeypatch):
    team.loop(repo=github.clone_url, worker=PAYMENTS, apply="pull-request")
    team.tick()
    run = team.decide(work=False)
    crash(team, monkeypatch, forge, "ensure", after=True)
    github.close(1)
    for _ in range(120):
        github.add_pull(f"loopd/job/{run.id}", is_fork=True)
    team.work()
    assert (team.runs()[0].state, len(github.pulls())) == ("rejected", 121)


def test_an_unmerged_pull_request_counts_as_an_open_run(team, github):
    team.loop(
        repo=github.clone_url, detect="seq 3", worker=HARMLESS, apply="pull-request", limits={"open_runs": 1}
    )
    team.tick()
    team.tick()
    assert len(github.pulls()) == 1
    github.merge(1)
    team.tick()
    github.close(2)
    team.tick()
    assert [run.state for run in team.runs()] == ["applied", "rejected", "applied"]
    assert [each.quiet for each in team.rows(Finding)] == [False, True, False]


def test_review_comments_become_lessons_once(team, github):
    def comment(texts, by=WRITER):
        lines = [("README.md", 1, each) for each in texts]
        github.review(github.add_pull("branch").number, "commented", lines=lines, by=by)

    comment(["Add a timeout to this request."])
    comment(["This request needs a timeout"])
    comment(["Coverage fell"] * 150, by=ROBOT)
    comment(["Thanks!"])
    comment(["Thanks!"])
    added = [
        team.json("lessons", "add", "--repo", github.clone_url, env={"GITHUB_TOKEN": TOKEN}) for _ in range(2)
    ]
    assert added == [{"added": 4}, {"added": 0}]
    assert [(each["text"], each["before"]) for each in team.json("lessons")] == [
        ("Add a timeout to this request.", 2)
    ]


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("git@github.com:team/shop.git", "https://api.github.com"),
        ("https://github.com/team/shop/", "https://api.github.com"),
        ("ssh://git@git.example.com:2222/team/shop.git", "https://git.example.com/api/v1"),
        ("https://git.example.com:8443/forge/team/shop.git", "https://git.example.com:8443/forge/api/v1"),
    ],
)
def test_the_api_is_worked_out_from_the_url(url, api):
    found = forge_of(url, Settings(forges={"git.example.com": {"kind": "gitea"}}))
    assert (found.client.api, found.client.repo) == (api, "team/shop")


def test_a_token_goes_to_no_lookalike_host():
    assert not any(
        forge_of(f"https://{host}/team/shop", Settings())
        for host in ("github.com.example.com", "github.com@example.com")
    )


def test_the_token_of_a_github_of_ones_own_does_not_go_to_github_com():
    settings = Settings(forges={"Git.Example.com": {"kind": "github"}})
    own, public = (forge_of(f"https://{host}/a/b", settings) for host in ("git.example.com", "github.com"))
    assert (own.client.token.name, public.client.token.name) == ("GITHUB_TOKEN", "GITHUB_COM_TOKEN")


def test_a_token_never_goes_to_github_com_unencrypted(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert not forge_of("http://github.com/team/shop", Settings()).git_credentials()
