"""Each starter, as `loopd new` writes it, with the real Claude Code CLI where it has an agent."""

import json
import re
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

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

    def tick(starter, command=None):
        def script(request):
            if "You are reviewing" in request.text:
                return Answer(PASS)
            return (
                Say("All done.")
                if request.results
                else Shell(command(request.text) if callable(command) else command)
            )

        assert team.cli("new", "job", "--from", starter, "--repo", shop.path).returncode == 0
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


@pytest.mark.slow
def test_dependency_updates(team, shop, start, tmp_path, monkeypatch):
    need(shutil.which("npm"), "npm")
    monkeypatch.setenv("HOME", str(tmp_path))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as registry:
        Thread(target=registry.serve_forever, daemon=True).start()
        url, versions = f"http://127.0.0.1:{registry.server_port}", {}
        for version in ("1.0.0", "2.0.0"):
            manifest = {"name": "kettle", "version": version}
            write(tmp_path, {"package/package.json": json.dumps(manifest)})
            subprocess.run(["tar", "czf", f"kettle-{version}.tgz", "package"], cwd=tmp_path, check=True)
            versions[version] = manifest | {"dist": {"tarball": f"{url}/kettle-{version}.tgz"}}
        write(
            tmp_path,
            {
                "kettle": json.dumps(
                    {"name": "kettle", "dist-tags": {"latest": "2.0.0"}, "versions": versions}
                )
            },
        )
        manifest = {"scripts": {"test": "true"}, "dependencies": {"kettle": "1.0.0"}}
        npmrc = f"registry={url}\naudit=false\nfund=false\nupdate-notifier=false\n"
        write(
            shop.path, {"package.json": json.dumps(manifest), ".npmrc": npmrc, ".gitignore": "node_modules\n"}
        )
        subprocess.run(
            ["npm", "install", "--package-lock-only"], cwd=shop.path, check=True, capture_output=True
        )
        shop.commit({})
        run = start("dependency-updates", "npm install kettle@2.0.0")
        registry.shutdown()
    assert (run.title, run.state) == ("Update kettle to 2.0.0", "applied")
    assert "2.0.0" in shop.git("show", f"{run.result}:package-lock.json")


def test_a_repository_is_named_from_where_the_command_is_typed(tmp_path):
    write(tmp_path, {"ops/loops/.keep": "", "shop/README.md": ""})
    assert loopd("-C", "ops", "new", "job", "--repo", "shop", cwd=tmp_path).returncode == 0
    assert 'repo: "../shop"' in (tmp_path / "ops/loops/job.yaml").read_text()
