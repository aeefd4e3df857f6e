import hmac

import pytest

from loopd.store.tables import Tick
from loopd.web import hooks
from tests.support.team import eventually
from tests.web.support import dashboard

SECRET = "a-long-hook-secret-0123"


def post(site, loop, secret=SECRET, body=b"{}"):
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    response = site.send(f"/hooks/{loop}", "POST", body, X_Hub_Signature_256=f"sha256={signature}")
    return response.status, response.text


@pytest.fixture
def site(team, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setenv("SHORT_SECRET", "short")
    team.loop(detect="true", hook_secret_env="HOOK_SECRET")
    team.loop("plain", detect="true")
    team.loop("weak", detect="true", hook_secret_env="SHORT_SECRET")
    with dashboard(team) as client:
        yield client


def test_a_flood_asks_for_one_tick_and_a_later_hook_for_the_next(team, site, monkeypatch):
    monkeypatch.setattr(hooks, "GAP_SECONDS", 0)
    assert {post(site, "job", body=b"x" * 20_000) for _ in range(20)} == {(202, "")}
    (tick,) = eventually(lambda: team.rows(Tick))
    assert tick.asked_by == []
    assert team.events().count("tick.asked") == 1
    team.work()
    post(site, "job")
    eventually(lambda: len(team.rows(Tick)) >= 2)


def test_refusals_do_not_tell_which_loops_exist(team, site):
    tries = [("job", "wrong"), ("plain", SECRET), ("plain", ""), ("weak", "short"), ("missing", SECRET)]
    assert {post(site, loop, secret) for loop, secret in tries} == {(403, "403: Forbidden")}
    for loop in "job", "missing":
        assert site.send(f"/hooks/{loop}", "POST", Content_Length=str(hooks.MAX_BODY + 1)).status == 413
    assert team.rows(Tick) == []
    team.settings(web="127.0.0.1:0")
    assert "SHORT_SECRET" in str(team.json("validate")["warnings"])


def test_a_body_of_unstated_length_has_the_same_limit(site, monkeypatch):
    monkeypatch.setattr(hooks, "MAX_BODY", 100)
    assert site.send("/hooks/job", "POST", iter([b"x" * 200])).status == 413
