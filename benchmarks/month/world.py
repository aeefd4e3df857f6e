"""Everything around the daemon: a forge, Slack, a model vendor, a package registry, and loopd's folder."""

import re
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from random import Random
from threading import Thread

import yaml

from benchmarks.month import shop
from benchmarks.month.agent import Agent
from benchmarks.month.daemon import Daemon
from benchmarks.month.forge import Forge
from benchmarks.month.launcher import StillClock
from benchmarks.month.record import Finding, Message, Record, View
from benchmarks.month.registry import Registry
from benchmarks.month.relay import Relay
from loopd.agents.scripted import ScriptedModel
from loopd.cli.new import STARTERS
from loopd.config import schedule
from tests.support import agents, servers
from tests.support.cli import clean_env
from tests.support.repo import write
from tests.support.slack import AIKO, BEN, CARA, DAN, GENERAL, FakeSlack

PEOPLE = {"aiko": AIKO, "ben": BEN, "cara": CARA, "dan": DAN}
APPROVERS = {
    "default": {"who": list(PEOPLE)},
    "auth": {"who": ["aiko", "ben", "dan"]},
    "payments": {"who": list(PEOPLE), "quorum": 2},
}
LOOPS = (
    "from-issues",
    "fix-red-main",
    "dependency-updates",
    "docs-drift",
    "gate-everyone",
    "unapproved",
    "compliance-scan",
    "weekly-report",
)


class World:
    def __init__(self, stack, folder, seed, start):
        self.dice = Random(seed)
        self.now = StillClock(start)
        self.record = Record()
        self.record.quorums = {
            key: (each.get("quorum", 1), {*each["who"]}) for key, each in APPROVERS.items()
        }
        self.away = set()
        """On holiday, or gone for good."""
        self.issues = {}
        """Each task's number on the forge."""
        self._first_seen = {}

        gitea = stack.enter_context(servers.gitea())
        self.registry = stack.enter_context(_serving(Registry()))
        self.relay = stack.enter_context(_serving(Relay(gitea.host)))
        files = shop.files(self.registry.host)
        self.forge = Forge(gitea, folder / "clone", files, PEOPLE, self.record, self.now)
        stack.enter_context(self.forge)
        self.relay.after_write.append(self.forge.note_write)
        self.slack = stack.enter_context(FakeSlack())
        self.agent = Agent(seed, self.record, self.now)
        self.model = stack.enter_context(ScriptedModel(self.agent.answer, self.agent.usage))

        write(folder / "loopd", {f"loops/{name}.yaml": self._starter(name) for name in LOOPS})
        write(folder, {"loopd/loopd.yaml": yaml.safe_dump(self._settings()), "home/.npmrc": ""})
        env = clean_env(HOME=str(folder / "home"), **self.slack.env, **self.forge.env) | agents.agent_env()
        self.daemon = Daemon(folder / "loopd", env)
        stack.callback(self.daemon.stop)

    def _starter(self, name):
        """As shipped, with the repository filled in and the two comments followed that ask for an edit."""
        text = STARTERS[name].read_text()
        text = re.sub(r"(?m)^repo: .*", f"repo: {self.relay.url}/{self.forge.name}.git", text)
        text = text.replace("# checks:\n#   - make test", "checks:\n  - make test")
        return text.replace("network: open", f'network: ["{self.registry.host}"]') + _apply(name)

    def _settings(self):
        return {
            "sandbox": agents.need_sandbox("bubblewrap")["kind"],
            "web": "off",
            "timezone": "UTC",
            "upstreams": agents.upstreams(self.model),
            "forges": {"127.0.0.1": {"kind": "gitea"}},
            "slack": {"channel": GENERAL, "api_url": f"{self.slack.url}/api/"},
            "people": {name: {"slack": user, "forge": name} for name, user in PEOPLE.items()},
            "approvers": APPROVERS,
        }

    @property
    def present(self):
        return [name for name in PEOPLE if name not in self.away]

    def someone(self, but=()):
        """None if nobody else is at work."""
        others = [name for name in self.present if name not in but]
        return self.dice.choice(others) if others else None

    def raise_finding(self, loop, words):
        when = yaml.safe_load(STARTERS[loop].read_text())["schedule"]
        finding = Finding(loop, words, self.now(), next(schedule.due_times(when, "UTC", self.now())))
        self.record.findings.append(finding)
        return finding

    def open_findings(self, loop):
        return [each for each in self.record.findings if each.loop == loop and not each.gone]

    def move_to(self, moment):
        self.now.moment = max(self.now(), moment)

    def revive(self, after=timedelta()):
        self.move_to(self.now() + after)
        self.slack.drop()
        self.daemon.start(self.now())

    def look(self):
        """Adds what people can see now to the record."""
        self.model.requests.clear()
        pulls = self.forge.look_at_pulls()
        main_is_red = self.forge.read("shop/sum.js").startswith(shop.BROKEN_SUM)
        messages = self.read_slack()
        self.record.views.append(View(self.now(), messages, pulls, main_is_red))
        return self.record.views[-1]

    def read_slack(self):
        messages = []
        for each in list(self.slack.messages):
            is_new = each.ts not in self._first_seen
            posted = self._first_seen.setdefault(each.ts, self.now())
            mark = each.blocks[0].get("block_id", "") if each.blocks else ""
            files = "\n".join(each.files.values())
            messages.append(
                Message(each.ts, posted, each.shown, (*each.buttons,), each.thread_ts, mark, files)
            )
            if is_new:
                self.record.messages.append(messages[-1])
        return tuple(messages)


def _apply(name):
    """The team wants pull requests, where these three would only push a branch."""
    return "apply: pull-request\n" if name in ("fix-red-main", "dependency-updates", "docs-drift") else ""


@contextmanager
def _serving(server):
    with server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def opened(folder, seed, start):
    with ExitStack() as stack:
        yield World(stack, folder, seed, start)
