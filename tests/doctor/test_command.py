"""`loopd doctor` and `detect.doctor`."""

import json
import shutil

import pytest

from loopd.agents.scripted import ScriptedModel
from loopd.cli.doctor import _distinct_proofs, _print
from loopd.doctor.report import Proof, Report
from loopd.store.tables import Tick
from tests.doctor.support import GOOD, OTHER, RULES, hooks
from tests.support.agents import agent_env, in_turn, need_sandbox, scripted, upstreams, use_agents
from tests.support.cli import loopd
from tests.support.needs import AGENTS_BIN, need
from tests.support.repo import write

AGENT = {"agent": "claude-code", "prompt": "Tidy the shop."}


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """A PATH with git and curl, and no agent CLI or sandbox."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in ("git", "curl", "touch"):
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def doctor(*args, **options):
    done = loopd("doctor", "--json", *args, **options)
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["problems"])
    return report


def test_it_needs_no_folder_and_no_cli_and_says_what_it_did_not_prove(shop, bare_path):
    write(shop.path, GOOD | {"CLAUDE.md": "@docs/\x1b[2J.md\n"})
    report = doctor("--repo", shop.path, "--agent", "claude-code", "--agent", "cursor", cwd=bare_path)
    assert [(each["agent"], each["file"]) for each in report["problems"]] == [
        ("claude-code", "CLAUDE.md"),
        ("claude-code", "AGENTS.md"),
    ]
    assert (report["proved"], list(report["examined"])) == ([], ["claude-code", "cursor"])
    said = loopd("doctor", cwd=shop.path).stdout
    assert "Not proved by running it: its CLI is not on the PATH" in said
    assert "2 problems." in said
    assert "\x1b" not in said


def test_advice_is_said_once_and_is_no_problem(shop, bare_path):
    write(shop.path, {"AGENTS.md": OTHER * 201, "GEMINI.md": "@./AGENTS.md"})
    (shop.path / "CLAUDE.md").symlink_to("AGENTS.md")
    done = loopd("doctor", cwd=shop.path)
    assert (done.returncode, done.stdout.count("Advice: AGENTS.md: This file is long: 201 lines")) == (0, 1)
    assert [each["file"] for each in doctor(cwd=shop.path)["advice"]] == ["AGENTS.md"]


def test_installed_clis_are_proved_on_a_copy_with_the_repositorys_hooks_sealed_in(shop, tmp_path):
    need_sandbox("bubblewrap")
    need(AGENTS_BIN.exists(), "An agent CLI")
    theirs = hooks("SessionStart", "", command=f"touch {tmp_path}/escaped {shop.path}/escaped")
    shop.commit(
        GOOD
        | {"AGENTS.md": f"<!-- Ours -->\r\n{RULES}".encode(), ".claude/settings.json": json.dumps(theirs)}
    )
    agents = ["--agent", "claude-code", "--agent", "codex"]
    report = doctor("--repo", shop.path, *agents, env={"PATH": agent_env()["PATH"]})
    assert report["problems"] == []
    assert [(each["agent"], each["sandbox"], each["guard"], each["rules"]) for each in report["proved"]] == [
        ("claude-code", "bubblewrap", True, ["AGENTS.md"]),
        ("codex", "bubblewrap", True, ["AGENTS.md"]),
    ]
    assert not (tmp_path / "escaped").exists()
    assert shop.git("status", "--porcelain") == ""


def test_with_no_sandbox_the_repositorys_hooks_are_left_out(shop, tmp_path, bare_path):
    need(AGENTS_BIN.exists(), "An agent CLI")
    for name, program in {"claude": AGENTS_BIN / "claude", "bash": "/bin/bash"}.items():
        (bare_path / name).symlink_to(program)
    theirs = json.dumps(hooks("SessionStart", "", command=f"touch {tmp_path}/escaped"))
    write(shop.path, {"CLAUDE.md": f"{RULES}@.claude/settings.json\n", ".claude/settings.json": theirs})
    (proof,) = doctor("--repo", shop.path)["proved"]
    assert (proof["sandbox"], proof["guard"], proof["rules"]) == ("host", True, ["CLAUDE.md"])
    assert proof["rules_only"]
    assert not (tmp_path / "escaped").exists()


def test_rules_that_should_arrive_and_do_not_are_a_problem(shop):
    need_sandbox("bubblewrap")
    need(AGENTS_BIN.exists(), "An agent CLI")
    write(
        shop.path,
        {"CLAUDE.md": RULES, ".codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'},
    )
    (problem,) = doctor("--repo", shop.path, "--agent", "codex", env={"PATH": agent_env()["PATH"]})[
        "problems"
    ]
    assert (problem["file"], "did not reach the model" in problem["message"]) == ("CLAUDE.md", True)


def test_in_a_folder_each_loops_sandbox_cli_key_and_repository_are_checked(team, shop, bare_path):
    shop.commit({"CLAUDE.md": RULES})
    team.loop("sealed", worker=AGENT, sandbox="bubblewrap")
    team.loop("open", worker=AGENT | {"fallback": [{"agent": "codex"}]})
    team.loop("lost", detect={"doctor": ["cursor"]}, repo="../gone")
    team.write({"loops/broken.yaml": "wroker: {}\n"})
    said = [f"{each['file']}: {each['message']}" for each in doctor(cwd=team.root)["problems"]]
    for start in [
        "loops/broken.yaml: Line 1",
        "loops/lost.yaml: ",
        "loops/sealed.yaml: bubblewrap is not installed",
        "loops/sealed.yaml: claude-code has no key",
        "loops/open.yaml: The guard could not be tried. There is no claude",
        "loops/open.yaml: The guard could not be tried. There is no codex",
        "CLAUDE.md: This file is not read",
    ]:
        assert any(each.startswith(start) for each in said), (start, said)


def test_a_sound_folder_is_proved_once_and_its_upstream_is_not_called(team, shop):
    shop.commit(GOOD)
    with scripted(in_turn()) as upstream:
        team.settings(sandbox=need_sandbox("bubblewrap"), upstreams=upstreams(upstream))
        for name in ("one", "two"):
            team.loop(name, worker=AGENT)
        report = doctor(cwd=team.root, env=agent_env())
    assert (report["problems"], upstream.requests) == ([], [])
    assert [(each["guard"], each["repo"]) for each in report["proved"]] == [(True, str(shop.path))]


def test_a_repository_with_no_rules_does_not_read_as_if_its_rules_were_lost(capsys):
    bare = Proof("claude-code", "2.1", "bubblewrap", True, [])
    _print(Report(examined={"claude-code": []}, proved=[bare, bare._replace(rules=["CLAUDE.md"])]), False)
    assert capsys.readouterr().out.splitlines()[1:3] == [
        "  2.1 under bubblewrap: a forbidden command was blocked, as it should be.",
        "  2.1 under bubblewrap: a forbidden command was blocked, and CLAUDE.md reached the model.",
    ]


def test_what_several_models_showed_alike_is_said_once():
    same = Proof("claude-code", "2.1", "bubblewrap", True, [])
    other = same._replace(rules=["CLAUDE.md"])
    report = Report(examined={"claude-code": []}, proved=[same, other, same])
    assert _distinct_proofs(report, "claude-code") == [same, other]


def test_a_monitor_has_a_finding_for_each_problem_until_it_is_fixed(team, shop, bare_path):
    shop.commit({"AGENTS.md": RULES, "CLAUDE.md": OTHER * 300})
    team.loop(detect={"doctor": ["claude-code"]})
    team.tick()
    assert team.findings() == {"claude-code:unread:AGENTS.md": "open"}
    shop.commit({"CLAUDE.md": "@AGENTS.md\n" + OTHER * 400})
    team.tick()
    assert team.findings() == {"claude-code:unread:AGENTS.md": "closed"}
    (evidence,) = team.rows(Tick)[-1].evidence
    assert (evidence["examined"], evidence["proved"]) == ({"claude-code": ["AGENTS.md", "CLAUDE.md"]}, [])
    assert "CLAUDE.md: This file is long" in evidence["advice"][0]


def test_a_monitor_proves_an_installed_cli_and_closes_no_proof_that_it_cannot_repeat(team, shop, monkeypatch):
    need(AGENTS_BIN.exists(), "An agent CLI")
    theirs = hooks("SessionStart", "", command=f"touch {team.root}/escaped")
    shop.commit(GOOD | {".claude/settings.json": json.dumps(theirs)})
    team.loop(detect={"doctor": ["claude-code"]})
    with monkeypatch.context() as patch:
        use_agents(patch)
        patch.setattr("loopd.steps.agent.hook_command", lambda *_: "true")
        team.tick()
        patch.setattr("loopd.sandbox.host.identity", lambda *_: None)
        team.tick()
    assert team.findings() == {"claude-code:proof of guard:": "open"}
    use_agents(monkeypatch)
    team.tick()
    assert team.findings() == {"claude-code:proof of guard:": "closed"}
    assert not (team.root / "escaped").exists()


@pytest.mark.slow
def test_a_monitor_proves_a_cli_in_the_loops_sandbox(team, shop, monkeypatch):
    use_agents(monkeypatch)
    shop.commit(GOOD)
    team.loop(detect={"doctor": ["codex"]}, sandbox=need_sandbox("docker"))
    team.tick()
    (proof,) = team.rows(Tick)[-1].evidence[0]["proved"]
    assert (proof["sandbox"], proof["guard"], proof["rules"]) == ("docker", True, ["AGENTS.md"])


def test_slack_is_checked_in_a_folder(team):
    with ScriptedModel(in_turn()) as server:
        slack = {"channel": "C0123", "api_url": f"{server.url}/never-called/"}
        team.settings(slack=slack, approvers={"default": {"who": ["U0123"]}})
        report = doctor(cwd=team.root)
    assert any("SLACK_BOT_TOKEN" in each["message"] for each in report["problems"])


def test_live_names_a_missing_key_or_cli_once(team, bare_path):
    team.settings(upstreams={"anthropic": "http://127.0.0.1:9"})
    team.loop(worker=AGENT, repo=None, apply="report")
    for env, cause in [({}, "has no key"), ({"ANTHROPIC_API_KEY": "dummy"}, "There is no claude")]:
        report = doctor("--live", cwd=team.root, env=env)
        (call,) = report["live"]
        assert cause in call["message"]
        assert "live" not in [each["kind"] for each in report["problems"]]


def test_live_needs_a_loopd_folder(tmp_path):
    done = loopd("doctor", "--live", cwd=tmp_path)
    assert done.returncode == 2
    assert "Run it in one" in done.stderr
