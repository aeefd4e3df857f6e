"""GitHub Apps, what the doctor says of a token, and which host gets which."""

import base64

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from loopd.config.settings import Settings
from loopd.errors import Refused
from loopd.forges import hosting
from loopd.forges.github_app import NEEDED
from loopd.forges.values import User
from loopd.text import scrub
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.team import HARMLESS


def on(*kinds):
    return pytest.mark.parametrize("hosted", kinds, indirect=True)


@pytest.fixture
def app(hosted, monkeypatch):
    """The settings of a team whose App may do more than loopd needs."""
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    monkeypatch.setenv("GITHUB_APP_KEY", pem.decode())
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setattr("loopd.forges.github_app._grants", {})
    hosted.install_app(key.public_key(), dict.fromkeys([*NEEDED, "administration"], "write"))
    return Settings(forges={"127.0.0.1": {"kind": "github", "api_url": hosted.url, "app_id": 12}})


@on("github")
def test_an_apps_token_is_narrowed_renewed_early_given_to_git_and_masked(hosted, app, clock, tmp_path):
    remote = hosting.remote(hosted.clone_url, tmp_path, tmp_path, app)
    assert not hosted.requests
    forge = hosting.require(hosted.clone_url, app)
    assert (forge.me(), forge.lacks()) == (User("loopd[bot]", is_bot=True), [])
    for minutes, tokens in (45, 1), (10, 2):
        clock.advance(minutes=minutes)
        header = remote.credentials()["GIT_CONFIG_VALUE_0"]
        assert base64.b64decode(header.split()[-1]).decode() == f"x-access-token:{list(hosted.grants)[-1]}"
        assert forge.issues("loopd", {}).changed == []
        assert len(hosted.grants) == tokens
    for token, grant in hosted.grants.items():
        assert (grant["repositories"], grant["permissions"]) == (["shop"], NEEDED)
        assert scrub(f"It is {token}.") == "It is [secret]."


@on("github")
def test_an_app_that_lacks_a_permission_still_gets_a_token_and_says_so(hosted, app):
    hosted.app_permissions |= {"statuses": "read", "workflows": "write"}
    del hosted.app_permissions["actions"]
    forge = hosting.require(hosted.clone_url, app)
    assert forge.issues("loopd", {}).changed == []
    assert forge.lacks() == ["the permission statuses: write", "the permission actions: read"]
    assert [each["permissions"]["workflows"] for each in hosted.grants.values()] == ["write"]


@on("github")
@pytest.mark.parametrize("key", ["", "app.pem"])
def test_a_bad_key_is_a_refusal_that_names_its_variable(hosted, app, monkeypatch, key):
    monkeypatch.setenv("GITHUB_APP_KEY", key)
    with pytest.raises(Refused, match="GITHUB_APP_KEY does not hold"):
        hosting.require(hosted.clone_url, app).me()


@pytest.mark.parametrize(
    "entry",
    [
        {"kind": "gitea", "app_id": 1},
        {"kind": "github", "app_id": 1, "token_env": "TOKEN"},
        {"kind": "github", "private_key_env": "KEY"},
    ],
)
def test_app_keys_that_would_be_ignored_are_an_error(entry):
    with pytest.raises(ValueError, match="app_id"):
        Settings(forges={"example.com": entry})


@on("github", "gitlab")
def test_the_doctor_says_what_a_token_lacks(hosted, team):
    def problems(env):
        return [each["message"] for each in team.json("doctor", env=env)["problems"]]

    team.settings(**hosted.settings)
    team.loop(repo=hosted.clone_url, worker=HARMLESS, apply="pull-request")
    said = team.cli("doctor", env=hosted.env)
    assert (said.returncode, f"{hosted.clone_url}: The forge takes the token" in said.stdout) == (0, True)
    hosted.forbidden = ["POST .*/pulls"]
    hosted.scopes = ["read_api"]
    (problem,) = problems(hosted.env)
    assert {"github": "lacks the permission Pull requests: write", "gitlab": "lacks the scope api"}[
        hosted.kind
    ] in problem
    (problem,) = problems(dict.fromkeys(hosted.env, "wrong"))
    assert next(iter(hosted.env)) in problem


@on("github")
def test_the_live_doctor_reads_the_forge_and_names_a_bad_token_once(hosted, team):
    team.settings(**hosted.settings)
    team.loop(repo=hosted.clone_url, worker=HARMLESS, apply="pull-request")
    (call,) = team.json("doctor", "--live", env=hosted.env)["live"]
    assert call["passed"]
    assert f"knows loopd as {LOOPD}" in call["message"]
    report = team.json("doctor", "--live", env=dict.fromkeys(hosted.env, "wrong"))
    assert not report["live"][0]["passed"]
    assert len(report["problems"]) == 1


@pytest.mark.slow
@on("gitea")
def test_on_gitea_a_token_that_only_reads_lacks_each_scope(hosted, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", hosted.server.new_token(LOOPD, ["read:repository"]))
    assert hosted.forge.lacks() == [
        "the scope write:repository",
        "the scope write:issue",
        "the scope read:user",
    ]


@pytest.mark.slow
@on("gitea")
def test_on_gitea_a_team_that_only_reads_is_not_taken_for_writers(hosted, monkeypatch):
    api = hosted.server.api
    api("POST", "/orgs", username="company")
    api("POST", "/orgs/company/repos", name="shop", private=True, auto_init=True)
    forge = hosting.require(f"http://{hosted.server.host}/company/shop", Settings(**hosted.settings))

    def add_team(access, *logins):
        units = {"repo.code": access, "repo.pulls": access, "repo.issues": access}
        made = api(
            "POST", "/orgs/company/teams", name=access, units_map=units, includes_all_repositories=True
        )
        for login in logins:
            api("PUT", f"/teams/{made['id']}/members/{login}")

    def writers():
        return [each for each in (WRITER, READER) if forge.can_write(User(each))]

    add_team("write", LOOPD, WRITER)
    assert (writers(), forge.lacks()) == ([WRITER], [])
    add_team("read", READER)
    assert READER in [each["login"] for each in api("GET", "/repos/company/shop/assignees")]
    assert writers() == []
    no_admin, no_team = forge.lacks()
    assert "admin" in no_admin
    assert "the team write" in no_team
    api("PUT", f"/repos/company/shop/collaborators/{LOOPD}", permission="admin")
    scopes = ["write:repository", "write:issue", "read:user", "read:organization"]
    monkeypatch.setenv("GITEA_TOKEN", hosted.server.new_token(LOOPD, scopes))
    assert (writers(), forge.lacks()) == ([WRITER], [])
    assert forge.can_write(User("team"))


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        ("ssh://git@ssh.github.com:443/a/b.git", "https://api.github.com/repos/a/b"),
        ("https://acme.ghe.com/a/b", "https://api.acme.ghe.com/repos/a/b"),
        ("acme@acme.ghe.com:a/b.git", "https://api.acme.ghe.com/repos/a/b"),
        ("git@gitlab.com:a/b/c/d.git", "https://gitlab.com/api/v4/projects/a%2Fb%2Fc%2Fd"),
        ("https://example.com/lab/a/b/c", "https://example.com/lab/api/v4/projects/a%2Fb%2Fc"),
        ("git@example.com:lab/b.git", "https://example.com/lab/api/v4/projects/lab%2Fb"),
        ("https://other.ghe.com/a/b", None),
    ],
)
def test_where_a_repository_is_in_its_api(url, repository):
    forges = {
        "acme.ghe.com": {"kind": "github"},
        "gitlab.com": {"kind": "gitlab"},
        "example.com": {"kind": "gitlab", "api_url": "https://example.com/lab/api/v4"},
    }
    forge = hosting.forge_of(url, Settings(forges=forges))
    assert (forge and forge.client.url("")) == repository
