"""Every page, in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.needs import need
from tests.web.support import CHROMIUM_FLAGS, marked

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PHONE) as context:
        page, complaints = context.new_page(), []
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and complaints.append(line.text))
        yield page
        assert not complaints


def read(page, client, path):
    """The page's text, once it is known to hold no outside element and to fit a phone."""
    assert page.goto(f"http://{client.address}{path}").status == 200
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("script, main img, [onerror]").count() == 0
    assert page.evaluate("document.styleSheets[0].cssRules.length")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    return page.locator("main").inner_text()


def test_markup_is_shown_as_text_on_every_page(page, full):
    page.goto(full.link)
    shown = {
        "/": ["title", "description", "cause"],
        "/loops/job": ["description", "title"],
        "/loops/failing": ["cause"],
        "/loops/scan": [],
        "/runs": ["title"],
        f"/runs/{full.run.id}": ["title", "diff", "transcript", "objection", "output"],
        "/findings": ["title", "key"],
        "/findings/1": [],
        "/evals": [],
        "/evals/rules": [],
        "/lessons": ["refunds"],
    }
    for path, places in shown.items():
        text = read(page, full, path)
        assert [place for place in places if marked(place) not in text] == [], path


def test_the_plain_diff_and_transcript_stay_text(page, full):
    page.goto(full.link)
    for link, place in ("Plain text", "diff"), ("The whole transcript", "transcript"):
        read(page, full, f"/runs/{full.run.id}")
        page.get_by_text(link).first.click()
        assert marked(place) in page.locator("body > pre").inner_text()


def test_every_empty_page_says_what_will_fill_it(page, site):
    page.goto(site.link)
    for path, words in {
        "/": "No loops yet",
        "/runs": "No runs yet",
        "/findings": "No open findings",
        "/evals": "Nothing measured yet",
        "/lessons": "No objection has come back",
    }.items():
        assert words in read(page, site, path)


def test_a_link_without_a_token_leads_through_sign_in_to_its_run(page, full):
    page.goto(url := f"http://{full.address}/runs/{full.run.id}")
    assert "refund" not in page.content()
    for token, words in ("wrong", "That is not the token."), (full.token, "Waits for a person"):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button").click()
        page.get_by_text(words).wait_for()
    assert page.url == url
    assert page.evaluate("document.cookie") == ""


def test_a_sensitive_line_is_marked_and_highlighted(page, full):
    page.goto(f"http://{full.address}/runs/{full.run.id}?token={full.token}")
    line = page.locator("tr.sensitive", has_text="stripe.Refund")
    assert "payments" in line.locator(".reason").first.inner_text()
    assert line.locator(".k").inner_text() == "return"


def test_the_page_follows_the_dark_setting(page, site):
    page.goto(site.link)
    reds = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        reds.append(int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]))
    assert reds[0] > 200 > 50 > reds[1]
