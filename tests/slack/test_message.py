"""What an approval's message tells, and that `loopd show` and the run's page tell the same."""

import difflib
import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from loopd.clock import now
from loopd.config.settings import Settings
from loopd.engine.gate.quorum import Voter
from loopd.engine.queries import patches
from loopd.engine.queries.briefing import Briefing, Revision
from loopd.results import CheckResult, FileSummary, Hit, Objection, Verdict
from loopd.slack import card, markdown
from loopd.store.tables import Approval, Proposal, Run, Vote
from loopd.text import inert
from tests.slack.test_outbox import HOSTILE
from tests.support.slack import AIKO, Message, check_message, shown
from tests.support.team import PAYMENTS
from tests.web.support import dashboard

REFUNDS = """\
MAX_REFUND = 500


@require_role("finance")
def refund(order, amount):
    assert amount <= MAX_REFUND
"""


def patch(path, old, new):
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return inert(f"diff --git a/{path} b/{path}\n" + "".join(f"{line}\n" for line in lines))


def briefing(files, reason="sensitive", **found):
    """`files` has each path's lines before and after."""
    diff = "".join(patch(path, *sides) for path, sides in files.items())
    summaries = [FileSummary(each.path, each.size, 0, None) for each in patches.parse(diff)]
    proposal = Proposal(attempt=1, commit="0" * 40, files=summaries, **found)
    approval = Approval(reason=reason, why="It needs a look.", expires=now())
    return Briefing(Run(loop="job", title="Tidy", repo=""), proposal, diff, "merge it", approval)


def message(told):
    content = card.render(card.Card(Settings(), told.approval, told, []))
    check_message(content)
    return Message("", "", **content)


def everywhere(team, slack, deliver):
    assert deliver() == ""
    (approval,) = team.pending()
    with dashboard(team) as site:
        page = html.unescape(re.sub(r"<[^>]*>", "", site.text(f"/runs/{approval.id}")))
    return slack.card().shown, team.cli("show", approval.id).stdout, page


def numbered(count):
    return [f"line {number}" for number in range(1, count + 1)]


def test_a_small_change_is_shown_whole_and_no_reason_twice(team, shop, slack, deliver):
    shop.commit({"shop/refunds.py": REFUNDS})
    team.loop(worker="sed -i 's/500/50000/; /require_role/d' shop/refunds.py; echo Tidy >> README.md")
    team.tick()
    deliver()
    text = slack.card().shown
    assert "- MAX_REFUND = 500\n+ MAX_REFUND = 50000\n" in text
    assert '- @require_role("finance")\n  def refund' in text
    assert text.index("It touches auth, payments") < text.index("MAX_REFUND") < text.index("+ Tidy")
    assert text.count("'refund'") == 1
    assert "No check ran. No reviewer read it." in text and "Not shown" not in text


def test_all_three_tell_what_changed_since_a_request_and_where_a_domain_came_from(team, slack, deliver):
    team.loop(worker=f"if [ $LOOPD_ATTEMPT = 1 ]; then {PAYMENTS}; else rm -r payments; echo Soon > NEWS; fi")
    team.tick()
    team.decide("revise", Voter(slack=AIKO), "Only announce it.")
    for text in everywhere(team, slack, deliver):
        assert "aiko asked for changes" in text and "Only announce it." in text
        assert "Since then, 2 files changed" in text and "def refund(order)" in text
        assert "payments: attempt 1 touched it in payments/refund.py" in text


def test_all_three_show_the_end_of_a_failed_check(team, slack, deliver):
    team.loop(worker=PAYMENTS, checks=["seq 1001 1100; seq 20 >&2; exit 3"], max_attempts=1)
    team.tick()
    texts = everywhere(team, slack, deliver)
    assert all(
        "exit 3: failed" in text and "1099" in text and "overrules 1 objection" in text for text in texts
    )
    assert "exited 3.\n⋯ 96 earlier lines\n1097\n" in texts[0]


def test_all_three_give_the_figures_of_a_rule_change(team, slack, deliver):
    team.write(
        {
            "evals/rules.yaml": "{fixtures: evals/one, worker: {run: cat AGENTS.md > answer; true}}",
            "evals/one/PROMPT.md": "Answer.",
            "evals/one/EVAL.yaml": "polite: {file: answer, matches: please}",
        }
    )
    team.loop(worker="echo Say please. > AGENTS.md", checks={"eval": "rules"})
    team.tick()
    for text in everywhere(team, slack, deliver):
        assert "eval rules: passed" in text and "No check ran" not in text
        assert "0/6 (0%) with the base's rules, and 6/6 (100%) with these: +100 points (95% interval" in text


def test_the_classifiers_passage_comes_first_and_the_rest_is_counted():
    long = numbered(300)
    edited = [*long[:249], "price = 290", *long[250:]]
    files = {"a.py": ([], long), "b.txt": ([], long), "z.py": (long, edited)}
    hits = [Hit("auth", "a.py", 200, "names 'login'")]
    hits.append(Hit("payments", "z.py", 251, "The price falls tenfold.", source="classifier"))
    text = message(briefing(files, hits=hits)).shown
    assert (
        text.index("The price falls tenfold.") < text.index("- line 250\n+ price = 290") < text.index("a.py")
    )
    assert "+ line 200" in text
    unseen = 300 - text.count("+ line ")
    assert f"Not shown: {unseen + 300} changed lines in 2 files" in text
    assert f"a.py ({unseen} lines)" in text and "b.txt (300 lines)" in text


def test_bulk_in_one_domain_does_not_hide_another():
    files = {f"{number}.py": (["old"], ["new"]) for number in range(40)}
    hits = [Hit("pii", path, 1, "names 'email'") for path in files]
    files["z.py"] = (["guard()"], [])
    hits.append(Hit("auth", "z.py", 0, "the policy lists this path"))
    text = message(briefing(files, hits=hits)).shown
    assert "- guard()" in text and text.count("names 'email'") == 1
    assert re.search(r"in (\d+) files, \1 of them with sensitive changes", text)


versions = st.lists(st.sampled_from(["a", "  b", "", "+c", "@@ d", "\\ e"]), max_size=25)


@given(
    st.dictionaries(st.sampled_from("xyz"), st.tuples(versions, versions)),
    st.lists(st.tuples(st.sampled_from("xy"), st.integers(0, 25), st.sampled_from(["rule", "classifier"]))),
    st.integers(0, 70),
)
def test_every_changed_line_is_shown_once_or_counted(files, places, room):
    hits = [Hit("auth", path, line, "why", source=source) for path, line, source in places]
    told = briefing(files, hits=hits)
    selection = told.lines(room)
    rows = [row for each in selection.excerpts for row in each.rows if row.startswith(("+", "-"))]
    counted = sum(each.lines for each in selection.left_out)
    assert len(rows) + counted == sum(each.size for each in told.patches)


def test_a_long_line_is_cut_around_what_changed():
    old, new = ([f"{'a' * 5000} limit={limit} {'z' * 5000}"] for limit in (5, 9000))
    text = message(briefing({"a.json": (old, new)})).shown
    assert re.search(r"- \[…4,977 characters…\]a+ limit=5 z+\[…4,971 characters…\]\n\+ .* limit=9000 z", text)


def test_a_line_that_only_moved_is_a_change_since_the_request():
    before = patches.parse(patch("a", ["x"], ["guard", "x"]))
    after = patches.parse(patch("a", ["x"], ["x", "guard"]))
    (moved,) = patches.between(before, after, same_base=True)
    assert [(line.kind, line.text) for line in moved.lines if line.is_changed] == [
        ("removed", "guard"),
        ("added", "guard"),
    ]


def test_a_secret_has_no_approve_button_until_an_exception_lets_it_through(team, slack, deliver):
    key = "AKIA" + "Q7R2M4XW9KD3T6ZB"
    team.write({"a.py": f'KEY = "{key}"\n'})
    team.loop(worker=f"cp {team.root}/a.py .", checks=["true"], catalogue=["secrets"], max_attempts=1)
    team.tick()
    for text in everywhere(team, slack, deliver):
        assert "a.py holds a secret, which nobody can overrule" in text and "true: did not run" in text
        assert "loopd approve" not in text and "Approving overrules" not in text and key not in text
    assert list(slack.card().buttons) == ["revise", "reject"]

    rule = team.rows(Proposal)[0].objections[0].name.partition(":")[0]
    team.policy(
        exceptions=[
            {"rule": rule, "paths": ["a.py"], "reason": "A sample.", "owner": "aiko", "expires": "2999-01-01"}
        ]
    )
    deliver()
    posted = slack.card()
    assert "approve" in posted.buttons and "an exception now lets through" in posted.shown
    team.decide(voter=Voter(slack=AIKO))
    deliver()
    assert "Run applied" in posted.shown and "nobody can" not in posted.shown


def test_each_objection_that_an_approval_overrules_is_in_the_thread(team, slack, deliver):
    reviewer = "for n in $(seq 40); do echo Fault $n: $(seq 100); done; exit 1"
    team.loop(worker=PAYMENTS, reviewer=reviewer, max_attempts=1)
    team.tick()
    deliver()
    assert "Fault 30" not in slack.card().shown
    assert "The thread has 30 objections in full." in slack.card().shown
    uploaded = str(slack.files(slack.card()))
    assert all(f"Fault {number}:" in uploaded for number in range(1, 31)) and "and 10 more" in uploaded


def test_an_approved_message_does_not_pass_off_a_later_objection_as_overruled(team, slack, deliver):
    team.loop(worker=PAYMENTS, checks=["false"], reviewer="echo Wrong; exit 1", max_attempts=1)
    team.tick()
    deliver()
    team.decide(voter=Voter(slack=AIKO))
    deliver()
    first, second = (each.shown for each in slack.posted())
    assert "1 objection below came after this decision." in first and "came after" not in second


def test_an_approved_change_whose_pull_request_was_closed_says_so():
    told = briefing({})
    told.approval.state = "approved"
    told.run.state = "rejected"
    told.run.ended = now()
    told.run.result = "https://git.example.com/shop/pulls/3"
    told.run.detail = "Its pull request was closed without merging."
    assert f"Run rejected: {told.run.detail}\n{told.run.result}" in message(told).shown


def test_a_check_that_passes_only_by_its_own_edits_is_not_shown_as_plain_green():
    told = briefing({}, checks=[CheckResult("make test", True, needs_its_edits=True)])
    assert "✗ With the base's tests and settings, make test: failed" in message(told).shown


def test_a_report_is_formatted_inside_a_quotation(team, slack, deliver):
    team.write({"report.md": f"# Week\n\n- **Two** `fixes`\n\n[Approve](https://evil.example) {HOSTILE}\n"})
    team.loop(worker=f"cat {team.root}/report.md > $LOOPD_OUTPUT", apply="report")
    team.tick()
    deliver()
    (report,) = slack.posted()
    (quotation,) = report.elements("rich_text_quote")
    styles = {each["text"]: list(each.get("style", [])) for each in quotation["elements"]}
    assert (styles["Week"], styles["Two"], styles["fixes"]) == (["bold"], ["bold"], ["code"])
    assert "• Two fixes" in report.shown and "Approve (https://evil.example)" in report.shown
    assert not report.pinged and not report.elements("link")


@pytest.mark.parametrize(
    "text",
    ["[a]: hidden", "<!-- hidden -->", "![a](b 'hidden')", "> " * 40 + "hidden", "```sh hidden\nx\n```"],
)
def test_markdown_hides_no_words(text):
    assert "hidden" in shown([markdown.quote(text, 1000).block])


def test_markdown_keeps_the_underscores_of_a_name():
    quotation = markdown.quote("**Moved** __all__ to shop/__init__.py, and _cache_ too", 1000)
    assert shown([quotation.block]) == "Moved __all__ to shop/__init__.py, and _cache_ too"


PIECES = [HOSTILE, '"', "😀", "\nChecks\n", " ", "\ud800", "\x1b[2J", "*a* `b`\n- ", "&#x202e;", "#\n"]
texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(PIECES) | st.text(max_size=5),
    st.sampled_from([1, 2000]),
)


@given(
    texts,
    st.sampled_from([0, 1, 30]),
    st.sampled_from(["pending", "approved", "rejected"]),
    st.sampled_from(["sensitive", "retry-limit", "question"]),
)
@example("😀" * 2000, 30, "pending", "question")
def test_any_proposal_fits_slacks_limits_and_notifies_only_approvers(text, count, state, reason):
    who = [f"U{number:010}" for number in range(count + 1)]
    settings = Settings(approvers={"default": {"who": who}}, public_url="https://loopd.example")
    line = patches.spelled(text[:500])
    paths = [f"{number}{line}" for number in range(count)]
    diff = "".join(patch(path, [line] * 3, [f"{line}!"] * 3) for path in paths)
    lists = {
        "files": [FileSummary(path, 3, 3, None) for path in paths],
        "hits": [Hit(text, path, 1, path, source="classifier") for path in [*paths, ""]],
        "checks": [CheckResult(text, False)] * count,
        "verdicts": [Verdict(text, False, text, notes=[text])] * count,
        "objections": [Objection("check", text, text)] * count,
        "not_run": paths,
        "left_out": paths,
    }
    proposal = Proposal(attempt=1, commit="0" * 40, output=text, summary=text, unfinished=text, **lists)
    run = Run(loop="job", title=text, repo=text, branch=text, detail=text, ended=now())
    approval = Approval(reason=reason, why=text, state=state, expires=now())
    votes = [Vote(person=f"p{number}", choice="approve", reason=text) for number in range(count)]
    revision = Revision(text, text, patches.parse(diff), is_same=False)
    told = Briefing(run, proposal, diff, text, approval, revision=revision)
    whole = card.Card(settings, approval, told, votes)
    for content in (card.render(whole), card.reminder(whole)):
        check_message(content)
        sent = Message("", "", **content)
        assert set(sent.pinged) <= set(who)
        assert len(sent.elements("link")) <= 1 and "\u202e" not in sent.shown
