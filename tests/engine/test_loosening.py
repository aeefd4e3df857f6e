"""Nobody weakens a safeguard quietly."""

import json

import pytest
import yaml

from loopd.audit.export import Scope, export
from loopd.config import folder
from loopd.config.loosening.compare import loosened
from loopd.engine.activation import activate
from loopd.errors import ConfigError
from loopd.store.tables import AuditEntry
from tests.support.team import HARMLESS

EXCEPTION = {
    "rule": "pii",
    "paths": ["a/**"],
    "repo": ["shop"],
    "reason": "Samples",
    "owner": "Data",
    "expires": "2998-01-01",
}
STRICT = {
    "loopd.yaml": {
        "sandbox": {"kind": "docker", "network": ["model"], "env": []},
        "tools": {"errors": {"url": "https://mcp.example/mcp", "allow": ["get"]}},
        "people": {"aiko": {"slack": "U1", "login": "aiko"}, "ben": {"slack": "U2", "forge": "b"}},
        "approvers": {
            "default": {"who": ["aiko"]},
            "payments": {"who": ["aiko", "ben", "S1"], "quorum": 2, "independent": True},
        },
    },
    "policies/team.yaml": {
        "domains": {"legal": {"paths": ["LICENSE"], "description": "Licences"}},
        "catalogue": {"no-print": {"message": "Log.", "forbid": ["print"], "paths": ["src/**"]}},
        "guard": {"no-deploy": {"message": "No.", "command": ["deploy"]}},
        "exceptions": [EXCEPTION],
    },
    "loops/job.yaml": {
        "repo": "shop",
        "worker": {"agent": "codex", "prompt": "Work."},
        "checks": ["make test"],
        "reviewer": [{"run": "review"}],
        "approval": "always",
    },
    "loops/scan.yaml": {"repo": ["shop", "till"], "schedule": "@daily", "detect": {"catalogue": []}},
    "loops/all.yaml": {
        "repo": "https://x.test/a/b",
        "detect": {"pull_requests": True},
        "apply": "status",
    },
}
SETTINGS, POLICY, LOOP, MONITOR, GATE = STRICT


def edited(file, path, value):
    files = json.loads(json.dumps(STRICT))
    *parents, key = [file, *path.split(".")] if path else [file]
    holder = files
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    if value is None:
        del holder[key]
    return files


def said(tmp_path, before, after):
    configs = []
    for files in (before, after):
        texts = {name: yaml.safe_dump(data).encode() for name, data in files.items()}
        configs.append(folder.assemble(tmp_path, texts, []))
    return " ".join(loosened(*configs, {}))


@pytest.mark.parametrize(
    ("file", "path", "value", "words"),
    [
        (SETTINGS, "approvers.payments.quorum", 1, "quorum for changes to payments is now 1. It was 2."),
        (SETTINGS, "approvers.payments.independent", None, "Whoever asked for a run may now approve"),
        (SETTINGS, "approvers.default.who", ["aiko", "S2"], "Everyone in the Slack group S2 may now"),
        (SETTINGS, "approvers", None, "Whoever owns .loopd/"),
        (SETTINGS, "people.ben.login", "root", "ben (login root) may now approve changes to payments"),
        (SETTINGS, "sandbox.kind", "host", "By default, steps now run on the host"),
        (SETTINGS, "sandbox.env", ["AWS_KEY"], "may now read `AWS_KEY`"),
        (SETTINGS, "sandbox.env", {"PYTEST_ADDOPTS": "-k none"}, "a new value for `PYTEST_ADDOPTS`."),
        (SETTINGS, "sandbox.setup_env", ["NPM_TOKEN"], "may now read `NPM_TOKEN` during setup"),
        (SETTINGS, "tools.errors.allow", ["get", "delete"], "may now call `delete` at mcp.example"),
        (SETTINGS, "tools.chat", {"url": "https://chat.example", "allow": "post"}, "may now call `post`"),
        (LOOP, "worker.tools", ["errors"], "A worker of job may now call the tools of errors."),
        (SETTINGS, "classifier", "off", "The classifier is switched off."),
        (SETTINGS, "upstreams", {"openai": "https://gateway.example/v1"}, "now go to gateway.example"),
        (POLICY, "domains.legal.paths", None, "legal no longer has the paths `LICENSE`"),
        (POLICY, "catalogue.no-print.unless", ["x"], "no-print may catch less: its unless is `x`"),
        (POLICY, "catalogue.no-print.paths", ["src/**", "!src/a/**"], "no-print may catch less"),
        (POLICY, "guard.no-deploy.unless", ["-y"], "The guard rule no-deploy may catch less"),
        (POLICY, "exceptions", [EXCEPTION | {"paths": ["**"]}], "pii is not enforced in `**`"),
        (POLICY, "exceptions", [EXCEPTION | {"expires": "2999-01-01"}], "until 2999-01-01 (Data: Samples)"),
        (POLICY, "exceptions", [EXCEPTION | {"repo": ["shop", "till"]}], "of `shop`, `till` until"),
        (LOOP, "approval", None, "job no longer asks for approval of every change."),
        (LOOP, "checks", None, "job no longer has to pass `make test`."),
        (LOOP, "reviewer", None, "The reviewer `review` of job"),
        (LOOP, "catalogue", [], "the catalogue's `secrets`"),
        (LOOP, "sandbox", {"network": ["open"]}, "The steps of job may now reach any host."),
        (LOOP, "worker", {"run": "sh agent.sh"}, "No classifier reads the changes by job"),
        (SETTINGS, "people.ben.forge", None, "may approve what b opens"),
        (MONITOR, "", None, "The monitor scan is gone."),
        (GATE, "", None, "The gate all is gone."),
        (MONITOR, "schedule", None, "scan has no schedule any more"),
        (MONITOR, "repo", "shop", "scan no longer watches `till`."),
    ],
)
def test_loosening_is_put_in_words_and_its_reverse_is_not(tmp_path, file, path, value, words):
    loose = edited(file, path, value)
    assert words in said(tmp_path, STRICT, loose)
    assert not said(tmp_path, loose, STRICT)


@pytest.mark.parametrize(
    ("file", "path", "value", "words"),
    [
        (SETTINGS, "tools.errors.token_env", "ADMIN_TOKEN", "another address or token"),
        (SETTINGS, "people.ben.slack", "U9", "ben (slack U9) may now approve"),
        (SETTINGS, "people.aiko.slack", None, "now count as two people"),
        (SETTINGS, "approvers.payments", None, "is now 1"),
        (POLICY, "", None, "The domain legal is gone. The catalogue entry no-print is gone. The guard rule"),
        (POLICY, "domains.legal.description", "Licences, but never ours", "never ours"),
        (LOOP, "classifier", {"run": "true"}, "The classifier of job is now `true`. It was codex."),
        (MONITOR, "schedule", "0 0 1 1 *", "scan now looks at `0 0 1 1 *`"),
        (MONITOR, "detect", {"run": "true"}, "may find less"),
        (GATE, "branch", "old", "all now watches old."),
        ("loops/new.yaml", "", STRICT[LOOP] | {"sandbox": "host"}, "The steps of new now run on the host"),
        ("loops/new.yaml", "", STRICT[LOOP] | {"classifier": {"run": "true"}}, "of new is now `true`"),
    ],
)
def test_a_swap_that_may_loosen_is_put_in_words(tmp_path, file, path, value, words):
    assert words in said(tmp_path, STRICT, edited(file, path, value))


@pytest.mark.parametrize("file", ["loopd.yaml", "policies/team.yaml", "loops/job.yaml"])
def test_an_emptied_file_is_an_error_and_its_last_good_version_stays(team, file):
    team.policy(domains={"legal": {"paths": ["LICENSE"]}})
    team.loop(worker=HARMLESS)
    good = activate(team.engine).files
    for text in ("", "# All gone.\n", "---\n"):
        team.write({file: text})
        config = activate(team.engine)
        assert ([each.file for each in config.problems], config.files) == ([file], good)
    assert "config.loosened" not in team.events()


def test_a_policy_may_start_as_comments_but_a_blank_one_is_an_error_with_no_history(team):
    team.write({"policies/team.yaml": "# To come.\n"})
    assert not activate(team.engine).problems
    team.write({"policies/team.yaml": "\n"})
    with pytest.raises(ConfigError, match="empty"):
        folder.load_policy(team.root)


def test_the_audit_log_keeps_each_version_of_the_settings_with_no_secret(team):
    activate(team.engine)
    team.settings(
        classifier="off",
        database="postgresql://loopd:p@ss-opensesame7@db/loopd?sslpassword=opensesame7",
        upstreams={"openai": "https://opensesame7@gateway.example/v1?key=opensesame7"},
    )
    activate(team.engine)
    changes = [json.loads(each.data) for each in team.rows(AuditEntry, AuditEntry.event == "config.changed")]
    with team.engine.db.read() as session:
        exported = export(session, Scope())
    versions = [json.loads(exported["texts"][each["settings"]]) for each in changes]
    assert [each.get("classifier") for each in versions] == [None, "off"]
    assert [each["classifier"] for each in changes] == ["on", "off"]
    assert "The classifier is switched off." in json.dumps(exported)
    assert "opensesame7" not in json.dumps(exported)


@pytest.mark.parametrize(
    ("before", "after", "is_loosened"),
    [
        ({}, {"since": "2000-01-01"}, False),
        ({}, {"since": "2999-01-01"}, True),
        ({"since": "2001-01-01"}, {"since": "2000-01-01"}, False),
        ({"since": "2000-01-01"}, {"since": "2001-01-01"}, True),
        ({"since": "2000-01-01"}, {}, True),
        ({}, {"unapproved": ["auth", "payments"]}, False),
        ({}, {"unapproved": ["payments"], "since": "2000-01-01"}, True),
    ],
)
def test_a_search_for_unapproved_commits_is_not_loosened_by_looking_further(team, before, after, is_loosened):
    for keys in (before, after):
        team.loop(detect={"unapproved": ["auth"]} | keys)
        assert not activate(team.engine).problems
    assert ("config.loosened" in team.events()) == is_loosened
