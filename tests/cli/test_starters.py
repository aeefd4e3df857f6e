"""Each starter, as `loopd new` writes it, with the real Claude Code CLI where it has an agent."""

import json
import os
import re
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zipfile import ZipFile

import pytest
import yaml

from loopd.cli.new import BLANK, STARTERS
from loopd.config.loop import Loop
from loopd.lessons import recurring as lessons
from loopd.store.tables import Proposal
from tests.support import agents
from tests.support.agents import Answer, Say, Shell
from tests.support.cli import loopd
from tests.support.needs import need
from tests.support.repo import write

PASS = {"verdict": "pass", "summary": "Fine.", "objections": [], "notes": [], "domains": []}


@pytest.fixture
def start(team, shop, monkeypatch):
    """Run one tick of a starter, with an agent whose worker runs `command`."""

    def tick(starter, command=None, repo=shop.path):
        def script(request):
            if "You are reviewing" in request.text:
                return Answer(PASS)
            if "Sort these code review remarks" in request.text:
                return Say(json.dumps({"new": {"N1": "Name the unit."}, "remarks": {"R1": "N1", "R2": "N1"}}))
            return (
                Say("All done.")
                if request.results
                else Shell(command(request.text) if callable(command) else command)
            )

        assert team.cli("new", "job", "--from", starter, "--repo", repo).returncode == 0
        if not command:
            return team.tick()
        agents.use_agents(monkeypatch)
        with agents.scripted(script) as model:
            team.settings(upstreams=agents.upstreams(model))
            return team.tick()

    return tick


def test_compliance_scan(team, shop, start):
    shop.commit({"shop/client.py": "import requests\nrequests.get(URL, verify" + "=False)\n"})
    start("compliance-scan")
    assert [key.split(":")[1] for key in team.findings()] == ["shop/client.py"]


def test_rule_file_audit(team, shop, start, monkeypatch):
    agents.use_agents(monkeypatch)
    shop.commit({"agents.md": "Run the tests before you commit.\n"})
    start("rule-file-audit")
    assert any("agents.md" in key for key in team.findings())


def test_lessons(team, start):
    def draft(text):
        key = re.search(r"policies/([\w-]+)\.yaml", text)[1]
        entry = json.dumps({"catalogue": {key: {"message": "Name the unit.", "ask": "Is each unit named?"}}})
        return f"mkdir policies && echo '{entry}' > policies/{key}.yaml"

    team.work()
    lessons.add(
        team.engine.db,
        team.engine.config().policy,
        [("1", "Name the unit of this amount"), ("2", "Which unit is the amount in?")],
        "test",
    )
    key = start("lessons", draft).finding
    team.decide()
    team.work()
    assert team.engine.config().policy.catalogue[key].ask == "Is each unit named?"


@pytest.mark.parametrize("hosted", ["github"], indirect=True)
def test_from_issues(team, hosted, start):
    team.defaults |= hosted.settings
    hosted.label(hosted.open_issue("Sell coffee", "In place of tea."), "agent-ready")

    def work(prompt):
        return "sed -i s/tea/coffee/ shop/catalog.py" if "In place of tea." in prompt else "true"

    assert start("from-issues", work, hosted.clone_url).state == "applied"
    assert "Closes #1" in hosted.pulls()[0].body


def test_fix_red_main(shop, start):
    need(shutil.which("make"), "make")
    shop.commit({"Makefile": b"test:\n\tgrep coffee shop/catalog.py\n"})
    run = start("fix-red-main", "sed -i s/tea/coffee/ shop/catalog.py")
    assert shop.git("show", f"{run.result}:shop/catalog.py") == "ITEMS = ['coffee']"


def test_docs_drift(team, shop, start):
    run = start("docs-drift", "git log --since=8.days && echo 'It sells tea.' >> README.md")
    assert (run.state, run.data["revision"]) == ("applied", shop.git("rev-parse", "main"))
    assert team.tick().id == run.id


def test_weekly_report(team, start):
    assert start("weekly-report", "git log --stat").state == "applied"
    assert team.rows(Proposal)[0].output == "All done."


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The URL at which the test's folder is served."""
    monkeypatch.setenv("HOME", str(tmp_path))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("lock", ["--package-lock", "--no-package-lock"])
def test_dependency_updates(team, shop, start, tmp_path, registry, lock):
    need(shutil.which("npm"), "npm")
    for name, latest in {"kettle": "10.0.0", "current": "9.0.0", "ahead": "1.0.0"}.items():
        versions = {}
        for version in ("1.0.0", "9.0.0", "10.0.0"):
            manifest = {"name": name, "version": version}
            write(tmp_path, {"package/package.json": json.dumps(manifest)})
            subprocess.run(["tar", "czf", f"{name}-{version}.tgz", "package"], cwd=tmp_path, check=True)
            versions[version] = manifest | {"dist": {"tarball": f"{registry}/{name}-{version}.tgz"}}
        listing = {"name": name, "dist-tags": {"latest": latest}, "versions": versions}
        write(tmp_path, {name: json.dumps(listing)})
    wanted = {"kettle": "^9.0.0", "current": "^9.0.0", "ahead": "^9.0.0"}
    manifest = {
        "scripts": {"test": "grep 10.0.0 node_modules/kettle/package.json"},
        "devDependencies": wanted,
    }
    if lock == "--no-package-lock":
        manifest["optionalDependencies"] = {"missing": "1.0.0"}
    npmrc = f"registry={registry}\naudit=false\nfund=false\nupdate-notifier=false\n"
    write(shop.path, {"package.json": json.dumps(manifest), ".npmrc": npmrc, ".gitignore": "node_modules\n"})
    subprocess.run(["npm", "install", lock], cwd=shop.path, check=True, capture_output=True)
    shutil.rmtree(shop.path / "node_modules")
    shop.commit({})
    run = start("dependency-updates", f"npm install {lock} kettle@10.0.0")
    assert team.findings() == {"kettle": "open"}
    assert (run.title, run.data["revision"], run.state) == ("Update kettle to 10.0.0", "10.0.0", "applied")
    assert "10.0.0" in shop.git("show", f"{run.result}:package.json")


def test_dependency_updates_uv(team, shop, start, tmp_path, registry):
    need(shutil.which("uv"), "uv")
    folder = tmp_path / "simple/kettle"
    folder.mkdir(parents=True)

    def release(version):
        with ZipFile(folder / f"kettle-{version}-py3-none-any.whl", "w") as wheel:
            info = f"kettle-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: kettle\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
            wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\npytest = os:sync\n")

    project = f"""
        project = {{name = "shop", version = "1", dependencies = ["kettle"]}}
        dependency-groups.dev = ["kettle"]
        tool.uv.index = [{{url = "{registry}/simple", default = true}}]
        """
    write(shop.path, {"pyproject.toml": project})
    release("1.0")
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["uv", "lock", "--no-cache"], cwd=shop.path, env=env, check=True, capture_output=True)
    shop.commit({})
    release("2.0")
    run = start("dependency-updates-uv", "uv lock --upgrade-package kettle")
    assert team.findings() == {"kettle": "open"}
    assert (run.title, run.data["revision"], run.state) == ("Update kettle to 2.0", "2.0", "applied")
    assert "kettle-2.0" in shop.git("show", f"{run.result}:uv.lock")


@pytest.mark.parametrize(
    ("starter", "files", "words"),
    [
        ("fix-red-main", {}, "make has no test to run"),
        ("fix-red-main", {"Makefile": "all:\n", "test/a.py": ""}, "make has no test to run"),
        ("dependency-updates", {}, "exited 1. The repository has no package.json"),
        ("dependency-updates", {"package.json": "{}", "yarn.lock": ""}, "exited 1. npm does not keep"),
        ("dependency-updates-uv", {}, "exited 1. The repository has no uv.lock"),
    ],
)
def test_a_starter_that_does_not_fit_says_so_and_finds_nothing(team, shop, starter, files, words):
    need(shutil.which("node"), "Node")
    shop.commit(files)
    team.cli("new", "job", "--from", starter, "--repo", shop.path)
    done = team.cli("run", "job", "--dry-run", env={"HOME": str(team.root)})
    assert done.returncode
    assert words in done.stderr


def test_each_agent_of_a_starter_has_a_model():
    for text in [BLANK, *(path.read_text() for path in STARTERS.values())]:
        assert all(step.model for step in Loop.model_validate(yaml.safe_load(text)).agent_steps)


def test_a_repository_is_named_from_where_the_command_is_typed(tmp_path):
    write(tmp_path, {"ops/loops/.keep": "", "shop/README.md": ""})
    assert loopd("-C", "ops", "new", "job", "--repo", "shop", cwd=tmp_path).returncode == 0
    assert 'repo: "../shop"' in (tmp_path / "ops/loops/job.yaml").read_text()
