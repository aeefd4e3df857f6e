import pytest

from loopd.config.policy import built_in
from loopd.config.settings import Settings
from loopd.config.step import Sandbox, Step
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
