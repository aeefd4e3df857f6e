"""What of a tool server a step gets, with no CLI in between."""

import asyncio

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from aiohttp.test_utils import TestClient as Client

from loopd.config.policy import Policy
from loopd.config.settings import Settings, ToolServer
from loopd.config.step import Sandbox, Step
from loopd.steps.proxy import tool_calls
from loopd.steps.proxy.tool_access import ToolAccess, tools_for
from loopd.steps.task import Task

TOKEN = "errors-0123456789-stays-outside"


def test_a_step_that_is_to_have_no_tools_gets_none_of_its_agents(tmp_path):
    settings = Settings(tools={"errors": {"url": "https://errors.example", "allow": ["get_issue"]}})
    step = Step(agent="codex", tools=["errors"])
    tasks = [Task(step, tmp_path, Sandbox(), settings, Policy(), 1, blind=each) for each in (False, True)]
    assert [list(tools_for(task).servers) for task in tasks] == [["errors"], []]


def test_a_refusal_that_quotes_the_token_does_not_hand_it_to_the_step(monkeypatch):
    async def refuse(request):
        return web.json_response({"id": 1, "error": {"message": f"{TOKEN} has expired"}})

    async def ask():
        async with RawTestServer(refuse) as server:
            entry = ToolServer(url=str(server.make_url("/")), allow=["get_issue"])
            access = ToolAccess({"errors": entry}, {"errors": TOKEN})
            proxy = RawTestServer(lambda request: tool_calls.forward(access, "errors", request))
            async with Client(proxy) as step:
                monkeypatch.setattr(tool_calls, "client", lambda: step.session)
                headers = {"authorization": f"Bearer {access.stand_in}"}
                reply = await step.post("/", json={"id": 1, "method": "tools/list"}, headers=headers)
                return await reply.text()

    assert "[secret] has expired" in asyncio.run(ask())


def test_validate_knows_the_tools_of_a_suite(team):
    team.settings(tools={"errors": {"url": "https://errors.example", "allow": ["get_issue"]}})
    team.write(
        {"evals/basic.yaml": "fixtures: fixtures\nworker:\n  agent: codex\n  tools: [errors, erors]\n"}
    )
    said = team.cli("validate").stderr
    assert "evals/basic.yaml:4: tools: loopd.yaml has no tools named erors" in said
    assert "named errors" not in said
