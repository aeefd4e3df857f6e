import shutil

import pytest

from loopd.store.eval_tables import Trial
from tests.support.needs import need
from tests.support.repo import Repo
from tests.support.team import Team
from tests.web.support import CHROMIUM_FLAGS, PHONE, dashboard, fill


@pytest.fixture
def database(request):
    wanted = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_database() if wanted else None


@pytest.fixture
def site(team):
    with dashboard(team) as client:
        yield client


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """A client, with a `run` and a `trial` beside it. Tests only read this history."""
    folder = tmp_path_factory.mktemp("full")
    team = Team(folder / "team", Repo(folder / "shop", {"catalog.py": "ITEMS = []\n"}))
    run = fill(team)
    with dashboard(team) as client:
        client.run = run
        client.trial = team.rows(Trial)[0]
        yield client
    team.engine.db.engine.dispose()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    need(chromium := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PHONE, ignore_https_errors=True) as context:
        page, complaints = context.new_page(), []
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and complaints.append(line.text))
        yield page
        assert not complaints
