import json
import re
import socket
import stat
import subprocess

import pytest

from loopd.cli import demo
from loopd.errors import LoopdError
from loopd.web import access, pages
from tests.support.cli import LOOPD, clean_env
from tests.support.team import eventually
from tests.web.support import Client, dashboard


def test_no_page_answers_without_the_token(site):
    for route in ["/metrics", *pages.ROUTES]:
        path = re.sub(r"\{.*?\}+", "1", route)
        assert site.send(path).status == 401, path
    for wrong in "", "Bearer", "Bearer ", "Bearer é", f"Basic {site.token}", f"Bearer {site.token[:-1]}":
        assert site.send("/", Authorization=wrong).status == 401
    for query in "token=", "token=None", "token=%ff%00":
        assert site.send(f"/?{query}").status == 401
    assert site.send("/", "POST", b"\xff=%").status == 401


def test_the_token_in_a_link_becomes_a_cookie_and_leaves_the_address(site):
    response = site.send(f"/runs?state=failed&token={site.token}")
    assert (response.status, response.headers["Location"]) == (303, "./runs?state=failed")
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and site.token not in cookie
    assert site.send("/runs", Cookie=cookie.partition(";")[0]).status == 200
    assert site.send("/runs", Cookie=cookie.partition(";")[0] + "0").status == 401
    behind_tls = site.send(f"/?token={site.token}", X_Forwarded_Proto="https")
    assert "Secure" in behind_tls.headers["Set-Cookie"]


def test_signing_in_never_redirects_to_another_site(site):
    assert site.send(f"//elsewhere.invalid/x?token={site.token}").headers["Location"] == "./x"


def test_every_answer_forbids_scripts_and_caching(site):
    for response in site.get("/"), site.send("/"), site.get("/nothing"), site.send("/static/style.css"):
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert response.headers["Cache-Control"] == "no-store"


def test_the_token_is_private_and_outlasts_a_restart(team):
    with dashboard(team) as first:
        modes = {stat.S_IMODE(file.stat().st_mode) for file in team.engine.state.glob("web-*")}
    assert modes == {0o600}
    assert access.link(team.engine.state) is None
    with dashboard(team) as second:
        assert second.token == first.token


def test_a_token_file_saved_by_a_windows_editor_works(tmp_path):
    (tmp_path / "web-token").write_bytes(b"\xef\xbb\xbfsixteen-letters-or-more\r\n")
    assert access.token(tmp_path) == "sixteen-letters-or-more"


def test_a_token_from_the_environment_stays_off_the_disk(team, monkeypatch):
    monkeypatch.setenv("LOOPD_WEB_TOKEN", token := "a-token-from-the-environment")
    with dashboard(team) as site:
        assert site.send("/", Authorization=f"Bearer {token}").status == 200
        assert [file.read_text() for file in team.engine.state.glob("web-*")] == [f"http://{site.address}/"]


def test_a_guessable_token_is_refused(team, monkeypatch):
    monkeypatch.setenv("LOOPD_WEB_TOKEN", "secret")
    with pytest.raises(LoopdError, match="LOOPD_WEB_TOKEN must hold 16"), dashboard(team):
        pass


def test_healthz_tells_strangers_only_yes_or_no(team):
    problems = {"scheduler": "", "config": ""}
    with dashboard(team, lambda: problems) as site:
        assert (site.send("/healthz").status, site.send("/healthz").text) == (200, '{"healthy": true}')
        problems["config"] = "loops/merger.yaml:1: Unknown key."
        assert (site.send("/healthz").status, site.send("/healthz").text) == (503, '{"healthy": false}')
        assert json.loads(site.get("/healthz").text)["problems"] == {"config": problems["config"]}


def test_the_daemon_outlives_a_taken_port_and_logs_no_token(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        team.settings(web=f"127.0.0.1:{taken.getsockname()[1]}")
        with team.daemon() as daemon:
            assert "Address already in use" in daemon.log.read_text()
            assert "No dashboard is up" in team.cli("status", "--link").stderr
            team.settings(web="127.0.0.1:0")
            eventually(lambda: access.link(team.engine.state))
            site = Client(team.cli("status", "--link").stdout.strip())
            assert site.send("/healthz").status == 200
            assert 'loopd_healthy{part="scheduler"} 1.0' in site.text("/metrics")
            assert site.send(f"/?token={site.token}", Content_Length="x").status == 400
            said = team.cli("status").stdout
    assert site.address in said
    assert site.token not in said + daemon.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("is_taken", [False, True])
def test_the_demo_links_to_the_dashboard_only_if_it_is_up(tmp_path, is_taken):
    root, log = tmp_path / "demo", tmp_path / "log"
    demo._lay_out(root)
    for name in "add-search", "fill-in-hours", "fix-spelling", "stock-shelf":
        (root / f"loops/{name}.yaml").unlink()
    with socket.create_server(("127.0.0.1", 0)) as taken, log.open("w") as stream:
        port = taken.getsockname()[1] if is_taken else 0
        (root / "loopd.yaml").write_text(f"sandbox: host\nweb: 127.0.0.1:{port}\n")
        with subprocess.Popen([LOOPD, "-C", root, "demo"], env=clean_env(), stdout=stream) as process:
            try:
                eventually(lambda: "still running" in log.read_text())
                links = re.findall(r"http://\S+", log.read_text())
                assert "waits for you" in log.read_text()
                assert len(links) == (not is_taken)
                assert is_taken or "1 run waits for a person" in Client(links[0]).text("/")
            finally:
                process.terminate()
