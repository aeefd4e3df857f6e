"""The real agent CLIs, pointed at a scripted model.

with scripted(in_turn(Shell("touch made"), Say("Done."))) as model:
    write(folder, {"loopd.yaml": "sandbox: host\\n" + upstreams_yaml(model)})
    subprocess.run([loopd, "run", "fix"], env=os.environ | agent_env())
"""

import json
import os
import shutil
from functools import cache

from loopd.agents.adapters import ADAPTERS
from loopd.agents.scripted import Answer, Call, Fail, Say, ScriptedModel, Shell, in_turn
from loopd.agents.vendors import VENDORS
from loopd.classifier.question import QUESTION
from loopd.config.step import Sandbox
from loopd.sandbox.kinds import unavailable
from tests.support.needs import AGENTS_BIN, DOCKER_HOST, need
from tests.support.slow import only_if_slow

__all__ = ["Answer", "Call", "Fail", "Say", "Shell", "in_turn"]

KEY = "sk-test-0123456789-never-in-a-sandbox"
IMAGE = "loopd-test"


class _Model(ScriptedModel):
    """`classify` answers the classifier, whose requests are kept apart from those that `script` answers."""

    def __init__(self, script, **keys):
        self.classified = []
        self.classify = lambda request: Answer({"domains": []})
        super().__init__(script, **keys)

    @property
    def script(self):
        return self._answer

    @script.setter
    def script(self, script):
        self._script = script

    def _answer(self, request):
        if QUESTION.partition("\n")[0] not in request.text:
            return self._script(request)
        self.requests.remove(request)
        self.classified.append(request)
        return self.classify(request)


def scripted(script, **keys):
    """A scripted model, to open with `with`. Skips the test unless the pinned CLIs are there."""
    only_if_slow("An agent CLI")
    need(all((AGENTS_BIN / adapter.program).exists() for adapter in ADAPTERS.values()), "An agent CLI")
    return _Model(script, **keys)


def upstreams(model):
    """For `Settings(upstreams=...)`."""
    return dict.fromkeys(VENDORS, model.url)


def upstreams_yaml(model):
    """A line for loopd.yaml."""
    return f"upstreams: {json.dumps(upstreams(model))}\n"


def agent_env():
    """Variables for loopd's own environment: the pinned CLIs first, dummy keys, and the tests' Docker."""
    keys = {vendor.key_variable: KEY for vendor in VENDORS.values()}
    return {"PATH": f"{AGENTS_BIN}{os.pathsep}{os.environ['PATH']}", "DOCKER_HOST": DOCKER_HOST, **keys}


def use_agents(monkeypatch):
    """The same, for a loopd that runs in the test's process."""
    for name, value in agent_env().items():
        monkeypatch.setenv(name, value)


def need_sandbox(kind):
    """The `sandbox` setting for this kind. Skips the test if it cannot be made."""
    if kind == "docker":
        only_if_slow("Docker")
    need(_works(kind), f"The {kind} sandbox")
    return {"kind": kind, "image": IMAGE}


@cache
def _works(kind):
    has_relay = kind != "bubblewrap" or shutil.which("socat")
    return has_relay and not unavailable(Sandbox(kind=kind, image=IMAGE))
