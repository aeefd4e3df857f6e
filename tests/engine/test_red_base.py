"""A change whose check fails without it too."""

import pytest

from loopd.store.tables import StepLog
from tests.support.pull_requests import look
from tests.support.stand_in_agent import AGENT, Session, StandInAgent
from tests.support.team import HARMLESS

pytestmark = pytest.mark.long

CHECK = "test ! -e broken"
LEAVES_IT = Session(says="That is not my doing.")


@pytest.fixture
def agent(team, monkeypatch):
    team.loop(worker=AGENT, checks=[CHECK])
    return StandInAgent(monkeypatch)


@pytest.fixture
def red_main(team, agent, shop):
    """After the loop has landed a change."""
    agent.sessions = [Session("echo Tea > menu")]
    assert team.tick().state == "applied"
    shop.commit({"broken": ""})
    agent.tasks.clear()


def mend(shop):
    shop.git("rm", "-q", "broken")
    return shop.commit({})


def after(team, clock, **span):
    clock.advance(**span)
    team.work()
    return team.runs()[-1]


def test_it_waits_for_the_branch_and_then_lands_with_no_person(team, agent, shop, red_main, clock):
    agent.sessions = [Session(HARMLESS), LEAVES_IT]
    run = team.tick()
    assert (run.state, run.waits_for, team.pending()) == ("waiting", "base", [])
    assert "fails without this change too" in agent.tasks[1].prompt
    assert f"`{CHECK}` fails on main too" in team.json("findings", "--state", "open")[0]["next"]

    shop.commit({"news": "Still red.\n"})
    assert after(team, clock, minutes=16).waits_for == "base"
    tip = mend(shop)
    run = after(team, clock, minutes=17)
    assert (run.state, run.base, run.attempts, len(agent.tasks)) == ("applied", tip, 2, 2)
    assert "Open daily." in shop.git("show", f"{run.result}:README.md")


def test_a_person_is_asked_if_it_stays_red_and_their_request_gets_the_mended_branch(
    team, agent, shop, red_main, clock
):
    agent.sessions = [Session(HARMLESS), LEAVES_IT, Session("echo Sundays. >> README.md")]
    team.tick()
    waits = [after(team, clock, hours=1).waits_for for _ in range(12)]
    assert waits == ["base"] * 11 + ["person"]
    assert len(team.rows(StepLog, StepLog.role == "check")) < 20
    assert "fails without this change too" in team.cli("show", team.pending()[0].id).stdout

    tip = mend(shop)
    team.decide("revise", reason="Name the days.")
    run = team.decide()
    assert (run.state, run.base) == ("applied", tip)
    assert "Sundays." in shop.git("show", f"{run.result}:README.md")


def test_a_branch_that_breaks_again_is_waited_for_again(team, agent, shop, red_main, clock):
    team.loop(worker=AGENT, checks=[CHECK], approval="always", apply="merge")
    agent.sessions = [Session(HARMLESS), LEAVES_IT, LEAVES_IT]
    team.tick()
    mend(shop)
    assert after(team, clock, hours=1).waits_for == "person"
    clock.advance(days=1)
    shop.commit({"broken": ""})
    assert team.decide().waits_for == "base"


def test_a_branch_that_was_mended_meanwhile_costs_no_attempt(team, agent, shop, red_main):
    def mended_while_it_works(task):
        mend(shop)
        return Session(HARMLESS)

    agent.sessions = mended_while_it_works
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 1)


def test_an_agent_whose_task_it_is_gets_all_its_attempts(team, agent, red_main):
    agent.sessions = [Session("echo 1 > try"), Session("echo 2 > try"), Session("rm broken try")]
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 3)


def test_a_failure_of_the_change_itself_is_not_blamed_on_the_base(team, agent, shop, red_main):
    mend(shop)
    agent.sessions = [Session("touch broken"), LEAVES_IT, LEAVES_IT]
    assert team.tick().waits_for == "person"
    assert "without this change" not in agent.tasks[1].prompt


def test_a_check_that_has_never_passed_goes_to_a_person_at_once(team, agent, shop):
    shop.commit({"broken": ""})
    agent.sessions = [Session(HARMLESS), LEAVES_IT]
    assert team.tick().waits_for == "person"
    assert "fails without this change too" in team.pending()[0].shown[0].text


def test_an_edit_to_the_check_reaches_a_run_that_waits(team, agent, red_main):
    agent.sessions = [Session(HARMLESS), LEAVES_IT]
    team.tick()
    team.loop(worker=AGENT, checks=["test -e README.md"])
    team.work()
    assert team.runs()[-1].state == "applied"


@pytest.mark.parametrize("given", ["LOOPD_DIFF", "LOOPD_OUTPUT"])
def test_a_check_of_the_diff_or_the_output_is_not_blamed_on_the_base(team, agent, red_main, given):
    team.loop(worker=AGENT, checks=[f'! grep -q TODO "${given}"'])
    agent.sessions = [Session('echo TODO | tee notes > "$LOOPD_OUTPUT"'), LEAVES_IT, LEAVES_IT]
    assert team.tick().waits_for == "person"
    assert "without this change" not in agent.tasks[1].prompt


def test_a_conflict_with_the_mended_branch_goes_to_the_agent_after_its_last_attempt(
    team, agent, shop, red_main, clock
):
    team.loop(worker=AGENT, checks=[CHECK], max_attempts=2)
    agent.sessions = [Session(f"{HARMLESS}; echo Kept > work"), LEAVES_IT, Session(HARMLESS)]
    assert team.tick().waits_for == "base"
    shop.commit({"broken": None, "README.md": "A tea shop.\n"})
    run = after(team, clock, minutes=16)
    assert (run.state, run.attempts) == ("applied", 3)
    assert shop.git("show", f"{run.result}:work") == "Kept"


def test_conflicts_with_a_branch_that_stays_red_end_and_a_retry_has_the_work(team, agent, shop, red_main):
    def overtaken(task):
        shop.commit({"README.md": f"Shop {len(agent.tasks)}.\n"})
        return Session(f"{HARMLESS}; echo Kept > work")

    team.loop(worker=AGENT, checks=[CHECK], max_attempts=1)
    agent.sessions = overtaken
    run = team.tick()
    assert (run.state, len(agent.tasks)) == ("failed", 2)
    mend(shop)
    agent.sessions = [Session(HARMLESS)]
    team.cli("retry", run.id)
    run = team.runs()[-1]
    assert run.state == "applied"
    assert shop.git("show", f"{run.result}:work") == "Kept"


def test_a_check_whose_script_the_change_adds_is_no_error_on_the_base(team, agent, red_main):
    team.loop(worker=AGENT, checks=["./check"])
    agent.sessions = [Session("echo false > check; chmod +x check"), Session("echo true > check")]
    assert team.tick().attempts == 2


@pytest.mark.parametrize("hosted", ["github"], indirect=True)
def test_a_round_on_a_pull_request_waits_and_a_request_outlasts_the_wait(team, hosted, agent, clock):
    team.settings(**hosted.settings)
    team.loop(repo=hosted.clone_url, detect="echo a", worker=AGENT, checks=[CHECK], apply="pull-request")
    agent.sessions = [Session(HARMLESS), Session(HARMLESS), LEAVES_IT, Session("echo Sundays. >> README.md")]
    team.tick()
    hosted.push("main", {"broken": "", "README.md": "A tea shop.\n"})
    hosted.review(1, "changes-requested", "Name the days.")
    assert look(team, hosted).waits_for == "base"

    team.cli("pause", "job")
    hosted.push("main", {"broken": None})
    assert after(team, clock, hours=20).waits_for == "hold"
    team.cli("resume", "job")
    team.work()
    assert (look(team, hosted).state, len(agent.tasks)) == ("applied", 4)
    assert "Name the days." in agent.tasks[-1].prompt


def test_overruling_a_red_base_does_not_overrule_the_changes_own_failure(team, agent, shop):
    shop.commit({"broken": ""})
    shop.git("checkout", "-B", "idle")
    team.loop(worker=AGENT, checks=["test ! -e broken -a ! -e mine"], apply="merge", branch="main")
    agent.sessions = [Session("touch mine"), LEAVES_IT]
    assert team.tick().waits_for == "person"
    shop.git("branch", "-f", "main", mend(shop))
    assert team.decide().waits_for == "person"
    assert "without this change" not in team.pending()[0].shown[0].text
