from tests.web.test_pages import words


def test_findings_are_counted_and_filtered_and_each_has_a_page_with_its_history(team, shop, site):
    shop.commit({"a.py": "get('<script>', verify=False)", "test_a.py": "@skip"})
    team.loop(detect={"catalogue": ["tls", "tests"]})
    team.tick()
    listed = words(site.text("/findings?severity=low"))
    assert "high 1" in listed and "test_a.py:1" in listed and "TLS" not in listed
    assert "No open finding matches" in site.text("/findings?q=nothing")
    assert "loopd dismiss 1 --as accepted" in site.text("/findings/1")
    team.json("dismiss", "1", "--as", "accepted", "--reason", "<script>Behind the VPN")
    page = site.text("/findings/1")
    assert "<script>" not in page
    timeline = words(page).partition("Timeline")[2]
    assert timeline.index("Opened") < timeline.index("Dismissed as accepted") < timeline.index("the VPN")
