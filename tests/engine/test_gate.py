import json
import shutil
import time
from datetime import date

import pytest

from loopd.config.policy import Exemption
from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.errors import LoopdError, Refused
from loopd.store.eval_tables import Evaluation
from loopd.store.tables import Proposal
from tests.support.team import HARMLESS, OWNER, PAYMENTS

A, B, C = (Voter(slack=each) for each in ("UA", "UB", "UC"))
AUTH = "mkdir -p auth && echo 'def login(password): pass' > auth/login.py"
PEOPLE = {"a": {"slack": "UA", "login": "a"}}


def excepting(rule):
    return [{"rule": rule, "reason": "Test", "owner": "a", "expires": str(date.max)}]


@pytest.mark.parametrize("apply", ["branch", "merge", "report", {"run": "true"}])
def test_no_way_of_applying_gets_a_sensitive_change_past_the_gate(team, shop, apply):
    team.loop(worker=f'{PAYMENTS}; echo done > "$LOOPD_OUTPUT"', apply=apply, approval="sensitive")
    run = team.tick()
    assert (run.state, run.domains, team.pending()[0].reason) == ("waiting", ["payments"], "sensitive")


def test_what_was_approved_is_what_lands_even_with_the_mirror_gone(team, shop):
    team.loop(worker=PAYMENTS)
    team.tick()
    shop.commit({"later.txt": "The base moves on."})
    shutil.rmtree(team.root / ".loopd/mirrors")
    run = team.decide()
    assert shop.branches() == {run.result: team.rows(Proposal)[0].commit}


def test_domains_only_accumulate(team):
    worker = f"if [ $LOOPD_ATTEMPT = 1 ]; then {PAYMENTS}; else rm -r payments; {HARMLESS}; fi"
    team.loop(worker=worker, reviewer="test $LOOPD_ATTEMPT = 2")
    run = team.tick()
    assert (run.state, run.attempts, run.domains) == ("waiting", 2, ["payments"])


def test_the_whole_diff_is_judged_not_the_last_attempts(team):
    team.loop(
        worker=f"if [ $LOOPD_ATTEMPT = 1 ]; then {PAYMENTS}; else {HARMLESS}; fi",
        reviewer="test $LOOPD_ATTEMPT = 2",
    )
    team.tick()
    assert [each.path for each in team.rows(Proposal)[-1].files] == ["README.md", "payments/refund.py"]


def test_a_reviewer_may_add_a_domain(team):
    team.loop(worker=HARMLESS, reviewer="echo 'domain: pii'")
    assert team.tick().domains == ["pii"]
    assert team.pending()


def test_a_worker_cannot_write_the_policy_that_judges_it(team):
    policy = "exceptions: [{rule: payments, reason: x, owner: x, expires: 2999-01-01}]"
    team.loop(worker=f"mkdir policies; echo '{policy}' > policies/team.yaml; {PAYMENTS}")
    assert {"controls", "payments"} <= set(team.tick().domains)


def test_each_domain_needs_its_own_quorum_even_at_the_retry_limit(team, shop):
    who = {"default": {"who": ["UC"]}, "payments": {"who": ["a", "UB"], "quorum": 2}}
    team.settings(people=PEOPLE, approvers=who)
    team.loop(worker=f"{PAYMENTS}; {AUTH}", checks=["false"], max_attempts=1)
    team.tick()
    assert team.pending()[0].reason == "retry-limit"
    for voter in (A, A, Voter(login="a"), C):
        assert team.decide(voter=voter).state == "waiting"
    assert team.decide(voter=B).state == "applied"


def test_only_listed_people_and_groups_count_and_a_refusal_is_audited(team):
    team.settings(approvers={"default": {"who": ["UA"]}, "payments": {"who": ["S1"]}})
    team.loop(worker=PAYMENTS)
    team.tick()
    for outsider in (A, OWNER, Voter(slack="UB", groups=["S2"])):
        for choice in ("approve", "reject"):
            with pytest.raises(Refused, match="not an approver"):
                team.decide(choice, outsider)
    assert team.events().count("vote.refused") == 6
    assert team.decide(voter=Voter(slack="UB", groups=["S1"])).state == "applied"


def test_a_second_decision_changes_nothing(team, shop):
    team.loop(worker=PAYMENTS)
    team.tick()
    (approval,) = team.pending()
    team.decide()
    for choice in ("approve", "reject"):
        with pytest.raises(Refused, match="already approved"):
            decisions.decide(team.engine, approval.id, OWNER, choice)
    assert (team.runs()[0].state, len(shop.branches())) == ("applied", 1)


def test_revise_starts_an_attempt_with_the_reason_and_leaves_the_old_approval_dead(team, shop):
    team.loop(worker=f'{PAYMENTS}; grep -o "Round up" "$LOOPD_PROMPT" > asked.txt; true', max_attempts=1)
    team.tick()
    (old,) = team.pending()
    assert team.decide("revise", reason="Round up").attempts == 2
    with pytest.raises(Refused, match="already revised"):
        decisions.decide(team.engine, old.id, OWNER, "approve")
    assert shop.git("show", f"{team.decide().result}:asked.txt") == "Round up"


@pytest.mark.parametrize("noticed_by", ["timer", "click"])
def test_expiry_is_a_no(team, shop, noticed_by):
    team.settings(approval_expiry="1s")
    team.loop(worker=PAYMENTS)
    team.tick()
    time.sleep(1.1)
    if noticed_by == "timer":
        team.work()
    with pytest.raises(Refused, match="already expired"):
        decisions.decide(team.engine, team.rows(decisions.Approval)[0].id, OWNER, "approve")
    assert (team.runs()[0].state, shop.branches()) == ("expired", {})


def test_an_approver_who_is_removed_before_apply_no_longer_counts(team, shop):
    team.settings(approvers={"default": {"who": ["UA"]}})
    team.loop(worker=PAYMENTS)
    team.tick()
    team.decide(voter=A, work=False)
    team.settings(approvers={"default": {"who": ["UB"]}})
    team.work()
    assert not shop.branches()
    assert team.decide(voter=B).state == "applied"


def test_a_policy_made_stricter_while_waiting_is_applied(team):
    team.loop(worker=f"{PAYMENTS}; {HARMLESS}")
    team.tick()
    team.policy(domains={"legal": {"paths": ["README.md"]}})
    assert team.decide().state == "waiting"
    assert team.pending()[0].domains == ["legal", "payments"]
    assert team.decide().state == "applied"


def test_a_rule_added_while_waiting_sends_the_proposal_back(team, shop):
    team.loop(worker=f"{PAYMENTS}; test $LOOPD_ATTEMPT = 1 && echo 'print(1)' > a.py || rm a.py")
    team.tick()
    team.policy(catalogue={"no-print": {"message": "No.", "forbid": "print"}})
    run = team.decide()
    assert (run.state, run.attempts, shop.branches()) == ("waiting", 2, {})


def test_a_policy_made_laxer_does_not_free_a_run_that_began_before(team):
    team.loop(worker=f"if [ $LOOPD_ATTEMPT = 1 ]; then {AUTH}; else {PAYMENTS}; fi")
    team.tick()
    team.policy(exceptions=excepting("payments"))
    assert team.decide("revise", reason="More").domains == ["auth", "payments"]


def test_a_harmless_policy_change_keeps_the_approval(team):
    team.loop(worker=PAYMENTS)
    team.tick()
    team.policy(domains={"legal": {"paths": ["LICENSE"]}})
    assert team.decide().state == "applied"


def test_an_exception_narrows_a_domain_until_it_expires(team):
    team.loop(worker=PAYMENTS)
    team.policy(exceptions=excepting("payments"))
    assert team.tick().state == "applied"
    team.policy(exceptions=[excepting("payments")[0] | {"expires": "2020-01-01"}])
    assert team.tick().state == "waiting"


def test_a_run_keeps_its_loop_as_it_was(team, shop):
    team.loop(worker=PAYMENTS)
    team.tick()
    team.loop(worker=PAYMENTS, apply={"run": "touch applied"})
    assert team.decide().result in shop.branches()
    assert not (team.root / "applied").exists()


@pytest.mark.parametrize("hold", ["pause", "pause all", "delete", "broken policy", "mistyped domain"])
def test_apply_is_held_and_then_goes_on(team, shop, hold):
    team.loop(worker=PAYMENTS)
    team.tick()
    team.decide(work=False)
    which = None if hold == "pause all" else "job"
    match hold:
        case "delete":
            team.write({"loops/job.yaml": None})
        case "broken policy":
            team.write({"policies/team.yaml": "domain: {}"})
        case "mistyped domain":
            team.settings(approvers={"default": {"who": ["UA"]}, "payment": {"who": ["UB"]}})
        case _:
            control.set_paused(team.engine, which, True, "test")
    team.work()
    assert (team.runs()[0].state, shop.branches()) == ("waiting", {})
    team.loop(worker=PAYMENTS)
    team.policy()
    team.settings()
    activate(team.engine)
    control.set_paused(team.engine, which, False, "test")
    team.work()
    assert team.runs()[0].state == "applied"


def test_a_broken_policy_keeps_its_last_good_version(team):
    team.policy(domains={"legal": {"paths": ["README.md"]}})
    team.work()
    team.write({"policies/team.yaml": "domains: ["})
    config = activate(team.engine)
    assert ("legal" in config.policy.domains, len(config.problems), config.blockers) == (True, 1, [])


def test_a_regression_is_a_finding_and_until_it_is_mended_every_change_needs_approval(team):
    suite = {
        "fixtures": "evals/fixtures/*",
        "worker": {"run": "cp rule answer"},
        "variants": {"ruled": {"files": {"rule": "rule"}}},
    }
    team.write({"evals/rules.yaml": json.dumps(suite), "rule": "yes"})
    for name, check in {"minds": "{file: answer, matches: 'yes'}", "easy": "{run: 'true'}"}.items():
        team.write(
            {f"evals/fixtures/{name}/PROMPT.md": "Do.", f"evals/fixtures/{name}/EVAL.yaml": f"obeys: {check}"}
        )
    team.loop(worker=HARMLESS, depends_on="rules")
    team.loop("watch", repo=None, detect={"eval": "rules", "only_when_changed": True})
    assert team.cli("eval", "rules", "--save-baseline", "--trials", "12").returncode == 0

    team.write({"rule": "no"})
    team.tick("watch")
    team.tick("watch")
    assert team.findings() == {"rules/ruled/minds": "open"}
    assert len(team.rows(Evaluation, Evaluation.mode == "gate")) == 1
    assert team.cli("eval", "rules", "--fixture", "easy").returncode == 0
    assert (team.tick().state, team.pending()[0].reason) == ("waiting", "always")
    team.decide()

    team.write({"rule": "yes"})
    team.tick("watch")
    assert (team.findings()["rules/ruled/minds"], team.tick().state) == ("closed", "applied")


def test_a_runs_id_does_not_stand_for_its_approval(team):
    team.loop(worker=PAYMENTS)
    run = team.tick()
    with pytest.raises(LoopdError, match=team.pending()[0].id):
        decisions.decide(team.engine, run.id, OWNER, "approve")


def test_an_exception_that_expires_during_the_checks_excuses_nothing(team, monkeypatch, tmp_path):
    monkeypatch.setattr(Exemption, "live", property(lambda _: not (tmp_path / "midnight").exists()))
    team.policy(exceptions=excepting("payments"))
    team.loop(worker=PAYMENTS, checks=[f"touch {tmp_path}/midnight"])
    run = team.tick()
    assert (run.state, run.domains) == ("waiting", ["payments"])


def test_a_question_added_while_waiting_is_put_to_the_reviewer(team, shop):
    team.loop(worker=PAYMENTS, reviewer='! grep "rounded up" "$LOOPD_PROMPT"', max_attempts=1)
    team.tick()
    team.policy(catalogue={"rounding": {"message": "Round up.", "ask": "Are sums rounded up?"}})
    assert (team.decide().state, shop.branches()) == ("waiting", {})
    assert team.pending()[0].reason == "retry-limit"


@pytest.mark.parametrize("typo", [{"catalogue": ["secret"]}, {"depends_on": "rulez"}])
def test_a_loop_that_mistypes_a_safeguard_keeps_its_last_good_version(team, typo):
    team.loop(worker=HARMLESS)
    before = activate(team.engine).loops
    team.loop(worker=HARMLESS, **typo)
    team.loop("new", worker=HARMLESS, **typo)
    activate(team.engine)
    config = team.engine.config()
    assert (config.loops, len(config.problems)) == (before, 2)


def test_a_policy_folder_that_is_a_broken_link_holds_everything(team):
    (team.root / "policies").symlink_to("nowhere")
    assert [each.file for each in activate(team.engine).blockers] == ["policies/"]
