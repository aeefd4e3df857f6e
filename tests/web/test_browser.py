"""Every page, in a real Chromium."""

from tests.support.team import PAYMENTS
from tests.web.support import PHONE, dashboard, marked


def read(page, client, path):
    """The page's text, once it is known to hold no outside element and to fit a phone."""
    assert page.goto(f"http://{client.address}{path}").status == 200
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("script:not([src$='static/refresh.js']), main img, [onerror]").count() == 0
    assert page.evaluate("document.styleSheets[0].cssRules.length")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    return page.locator("main").inner_text()


def test_markup_is_shown_as_text_on_every_page(page, full):
    page.goto(full.link)
    trial = full.trial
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
        f"/evals/rules/{trial.evaluation_id}": [],
        f"/trials/{trial.id}": [],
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


def test_a_long_diff_has_a_list_and_comes_after_the_objections(page, team, site):
    team.loop(
        worker="for n in $(seq 63); do seq 200 > file-$n.txt; done",
        checks=["echo Red; exit 1"],
        max_attempts=1,
    )
    page.goto(f"http://{site.address}/runs/{team.tick().id}?token={site.token}")
    assert page.locator(".tests pre").first.bounding_box()["y"] < 2 * PHONE["height"]
    assert page.evaluate("document.documentElement.scrollHeight") < 10 * PHONE["height"]
    assert page.locator(".files a").count() == 63
    page.locator(".files a", has_text="file-12.txt").click()
    assert page.locator("details[open] summary", has_text="file-12.txt").is_visible()


def test_a_page_refreshes_in_place_and_says_when_it_cannot(page, team):
    team.loop(worker=PAYMENTS)
    run = team.tick()
    page.clock.install()
    with dashboard(team) as site:
        page.goto(f"http://{site.address}/runs/{run.id}?token={site.token}")
        page.locator(".attempt summary").first.click()
        team.decide()
        page.clock.run_for(11_000)
        page.locator(".facts .applied").wait_for()
        assert page.locator(".attempt details[open]").count() == 1
        refreshed = page.locator("main").text_content()
        page.reload()
        assert page.locator("main").text_content() == refreshed
        page.goto(site.link)
    page.clock.run_for(11_000)
    page.get_by_text("This page is out of date").wait_for()


def test_the_page_follows_the_dark_setting(page, site):
    page.goto(site.link)
    reds = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        reds.append(int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]))
    assert reds[0] > 200 > 50 > reds[1]
