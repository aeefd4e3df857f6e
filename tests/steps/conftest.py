import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from loopd.agents.scripted import ScriptedModel
from loopd.agents.vendors import VENDORS, key_header
from loopd.config.policy import built_in
from loopd.config.settings import Settings
from loopd.config.step import Sandbox, Step
from loopd.steps.proxy.access import ProxyAccess, Upstream
from loopd.steps.proxy.meter import Meter
from loopd.steps.proxy.server import serving
from loopd.steps.task import Task
from tests.support.agents import need_sandbox, upstreams, use_agents
from tests.support.repo import Repo


@pytest.fixture
def tree(tmp_path):
    """As in real use: inside the state folder, and too deep for a socket's path."""
    return Repo(tmp_path / "folder/.loopd/work" / ("w" * 110), {"README.md": "A shop.\n"}).path


@pytest.fixture
def task(tree, monkeypatch):
    """Makes a Task for a command or, given a scripted model, for an agent."""
    use_agents(monkeypatch)

    def make(what, kind="host", model=None, *, sandbox=None, model_name=None, **fields):
        return Task(
            step=Step(agent=what, model=model_name) if model else Step(run=what),
            sandbox=Sandbox(**need_sandbox(kind) | (sandbox or {})),
            settings=Settings(upstreams=upstreams(model) if model else {}),
            policy=built_in(),
            **{"tree": tree, "timeout": 120, "prompt": "Tidy the shop."} | fields,
        )

    return make


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def proxy(stack):
    """Opens a step's proxy to an Upstream, a URL or a script. Gives its meter, and a function that posts."""

    def start(to, provider="anthropic", online=False):
        if callable(to):
            to = stack.enter_context(ScriptedModel(to)).url
        if isinstance(to, str):
            to = Upstream(VENDORS[provider], to, "real-key", Meter(), online)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(serving(ProxyAccess(upstream=to), listener))

        def post(path="/v1/messages", token=to.token, body="{}"):
            connection = stack.enter_context(closing(HTTPConnection(*listener.getsockname(), timeout=30)))
            connection.request("POST", path, body, dict([key_header(to.vendor.auth, token)]))
            return connection.getresponse()

        return to.meter, post

    return start
