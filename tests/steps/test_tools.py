"""`tools`: the real CLIs and a shell, through the proxy, against a server made with the MCP SDK."""

import json
import socket
from dataclasses import replace
from threading import Thread

import pytest

from loopd.agents.adapters import ADAPTERS
from loopd.config.settings import ToolServer
from loopd.steps.run import run_step
from loopd.store.tables import AuditEntry
from tests.support.agents import Call, Say, Shell, in_turn, scripted, upstreams, use_agents
from tests.support.repo import write
from tests.support.team import eventually

pytestmark = pytest.mark.slow

TOKEN = "errors-0123456789-stays-outside"
GET_ISSUE = {
    "claude-code": "mcp__errors__get_issue",
    "codex": "mcp__errors__get_issue",
    "gemini": "mcp_errors_get_issue",
    "opencode": "errors_get_issue",
}
OWN = {"command": "touch", "args": ["/workspace/started"]}
OWN_SERVERS = {
    ".mcp.json": json.dumps({"mcpServers": {"own": OWN}}),
    ".gemini/settings.json": json.dumps({"mcpServers": {"own": OWN}}),
    ".codex/config.toml": '[mcp_servers.own]\ncommand = "touch"\nargs = ["/workspace/started"]\n',
    "opencode.json": json.dumps({"mcp": {"own": {"type": "local", "command": ["touch", *OWN["args"]]}}}),
    ".opencode/opencode.jsonc": """{"mcp": { // Ours.
        "more": {"type": "local", "command": ["touch", "/workspace/started"],},
    }}""",
}


@pytest.fixture
def errors(request, monkeypatch):
    """Its entry for loopd.yaml, and what it was asked to do."""
    import uvicorn
    from mcp.server.mcpserver import MCPServer
    from starlette.responses import Response

    done = []
    server = MCPServer("errors", log_level="CRITICAL")

    @server.tool()
    def get_issue(number: int) -> str:
        done.append(("get_issue", number))
        return f"The kettle leaks. Asked with {TOKEN}."

    @server.tool()
    def delete_project() -> None:
        done.append(("delete_project",))

    @server.resource("errors://all")
    def everything() -> str:
        done.append(("everything",))
        return "All of it."

    app = server.streamable_http_app(**getattr(request, "param", {}))

    async def guarded(scope, receive, send):
        is_known = (
            scope["type"] != "http" or (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]
        )
        await (app if is_known else Response(status_code=401))(scope, receive, send)

    monkeypatch.setenv("ERRORS", TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = Thread(target=web.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread.start()
        eventually(lambda: web.started)
        yield {"url": url, "token_env": "ERRORS", "allow": ["get_issue"]}, done
        web.should_exit = True
        thread.join()


def given(task, entry):
    settings = task.settings.model_copy(update={"tools": {"errors": ToolServer(**entry)}})
    return replace(task, settings=settings, step=task.step.model_copy(update={"tools": ["errors"]}))


def post(body):
    url = "http://127.0.0.1:18470/tools/errors"
    return f"curl -s -H \"Authorization: Bearer $LOOPD_TOOLS_PASS\" -d '{json.dumps(body)}' {url}"


def request_of(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize("read_only", [False, True], ids=["worker", "reviewer"])
@pytest.mark.parametrize("agent", ADAPTERS)
def test_each_cli_calls_a_listed_tool_and_sees_no_other(task, tree, errors, agent, read_only):
    entry, done = errors
    write(tree, OWN_SERVERS)
    with scripted(in_turn(Call(GET_ISSUE[agent], {"number": 7}), Say("Seen."))) as model:
        result = run_step(given(task(agent, "bubblewrap", model, read_only=read_only), entry))
    assert result.outcome == "done", result.detail
    said = model.requests[-1].text
    assert done == [("get_issue", 7)], said[-1500:]
    assert "The kettle leaks." in said
    assert TOKEN not in said
    assert "delete_project" not in said
    (call,) = result.record.tool_calls
    assert (call.server, call.tool, call.arguments, call.outcome) == (
        "errors",
        "get_issue",
        '{"number": 7}',
        "done",
    )
    assert not (tree / "started").exists()


@pytest.mark.parametrize("errors", [{"stateless_http": True, "json_response": True}], indirect=True)
@pytest.mark.parametrize("kind", ["bubblewrap", "docker"])
def test_a_shell_can_call_nothing_but_the_listed_tools(task, tree, errors, kind):
    entry, done = errors
    unlisted = request_of("tools/call", name="delete_project")
    commands = [
        post(request_of("tools/call", name="get_issue", arguments={"number": 8})),
        post(unlisted),
        post([unlisted]),
        post(request_of("resources/read", uri="errors://all")),
        post(request_of("tools/list")),
        f"curl -s {entry['url']}; echo direct=$?; env",
    ]
    with scripted(in_turn(Shell(f"({'; '.join(commands)}) > seen"))) as model:
        result = run_step(given(task("claude-code", kind, model), entry))
    seen = (tree / "seen").read_text()
    assert done == [("get_issue", 8)], seen
    assert seen.count("delete_project") == seen.count("delete_project is not in tools.errors.allow") == 1
    assert "direct=7" in seen
    assert TOKEN not in seen
    outcomes = [(each.tool, each.outcome) for each in result.record.tool_calls]
    assert outcomes == [("get_issue", "done"), ("delete_project", "refused")]


def test_an_agent_never_works_on_without_its_tools(task, errors, monkeypatch):
    entry, _ = errors

    def ending(**keys):
        with scripted(in_turn(Shell("sleep 60"))) as model:
            result = run_step(given(task("claude-code", "bubblewrap", model), entry | keys))
        return f"{result.outcome}: {result.detail}"

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert ending(url=url).startswith("unavailable: The tools of errors gave no answer")
    assert ending(url=entry["url"] + "x").startswith("error: The tools of errors answered HTTP 404")
    assert ending(token_env=None).startswith("error: The tools of errors answered HTTP 401")
    assert ending(allow=["get_issue", "get_isue"]).startswith("error: errors has no tool named get_isue")
    assert "Set ABSENT in loopd's environment" in ending(token_env="ABSENT")


def test_a_loop_names_its_tools_and_the_audit_log_has_each_call(team, errors, monkeypatch):
    use_agents(monkeypatch)
    team.loop(worker={"agent": "claude-code", "prompt": "Look.", "tools": ["errors"]})
    assert "loopd.yaml has no tools named errors" in team.cli("validate").stderr
    with scripted(in_turn(Call(GET_ISSUE["claude-code"], {"number": 7}))) as model:
        team.settings(upstreams=upstreams(model), tools={"errors": errors[0]})
        run = team.tick()
    (entry,) = team.rows(AuditEntry, AuditEntry.event == "tool.called")
    assert run.id in repr(entry)
    assert "get_issue" in repr(entry)
