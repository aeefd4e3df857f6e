"""The four streaming protocols, as far as the scripted model speaks them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

Json = dict[str, Any]
_IN, _OUT = 100, 20
TOKENS = _IN + _OUT


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Call:
    """Any tool, by the name that the CLI gives it."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class Say:
    text: str


Reply = Shell | Call | Say


class Protocol(NamedTuple):
    results: Callable[[Json], int]
    events: Callable[[Reply, Json, str], Iterator[Json]]


def answering(value: Any, request: Json) -> Reply:
    """Claude Code takes a structured answer through a tool; the others, as text."""
    offered = "StructuredOutput" in _tools(request)
    return Call("StructuredOutput", value) if offered else Say(json.dumps(value))


def aside(path: str) -> Json:
    """For what a CLI asks on the side: a count of tokens, or Gemini's choice of a model."""
    if not path.endswith(":generateContent"):
        return {"input_tokens": _IN, "totalTokens": _IN}
    choice = {"reasoning": "", "model_choice": "flash", "complexity_reasoning": "", "complexity_score": 1}
    return next(_google(Say(json.dumps(choice)), {}, path))


def _tools(request: Json) -> list[str]:
    tools = request.get("tools") or []
    declared = [
        each for tool in tools for each in tool.get("functionDeclarations", [tool.get("function", tool)])
    ]
    return [each.get("name") for each in declared]


def _resolved(reply: Reply, request: Json, usual: str) -> Call | Say:
    """A shell command as a call of OpenCode's shell tool, or else of the vendor's own CLI's."""
    if not isinstance(reply, Shell):
        return reply
    tool = "bash" if "bash" in _tools(request) else usual
    return Call(tool, {"cmd" if tool == "exec_command" else "command": reply.command})


def _anthropic(reply: Reply, request: Json, path: str) -> Iterator[Json]:
    usage = {"input_tokens": _IN, "output_tokens": 1}
    message = {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "content": [],
        "usage": usage,
    }
    if isinstance(reply := _resolved(reply, request, "Bash"), Say):
        block: Json = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": reply.text}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": reply.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    yield {"type": "message_start", "message": message | {"model": request.get("model")}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": _OUT}}
    yield {"type": "message_stop"}


def _responses(reply: Reply, request: Json, path: str) -> Iterator[Json]:
    name = uuid4().hex
    item: Json = {"id": f"item_{name}", "call_id": f"call_{name}", "status": "completed"}
    if isinstance(reply := _resolved(reply, request, "exec_command"), Say):
        item |= {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": reply.text}],
        }
    elif request.get("tools"):
        item |= {"type": "function_call", "name": reply.tool, "arguments": json.dumps(reply.arguments)}
    else:  # Codex's newer models call their tools from JavaScript.
        code = f"text(await tools.{reply.tool}({json.dumps(reply.arguments)}))"
        item |= {"type": "custom_tool_call", "name": "exec", "input": code}
    response = {"id": f"resp_{name}", "created_at": 0, "model": request.get("model")}
    usage = {"input_tokens": _IN, "output_tokens": _OUT, "total_tokens": TOKENS}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    if isinstance(reply, Say):
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _chat(reply: Reply, request: Json, path: str) -> Iterator[Json]:
    if isinstance(reply := _resolved(reply, request, "bash"), Say):
        choice: Json = {"delta": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
    else:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        choice = {"delta": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": _IN, "completion_tokens": _OUT, "total_tokens": TOKENS}
    yield {
        "id": uuid4().hex,
        "model": request.get("model"),
        "choices": [{"index": 0, **choice}],
        "usage": usage,
    }


def _google(reply: Reply, request: Json, path: str) -> Iterator[Json]:
    if isinstance(reply := _resolved(reply, request, "run_shell_command"), Say):
        part: Json = {"text": reply.text}
    else:
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": _IN, "candidatesTokenCount": _OUT, "totalTokenCount": TOKENS},
        "modelVersion": path.rpartition("/")[2].partition(":")[0],
    }


def _count(request: Json, messages: str, parts: str, marks: Callable[[Json], bool]) -> int:
    lists = [message[parts] for message in request.get(messages, []) if isinstance(message.get(parts), list)]
    return sum(marks(part) for each in lists for part in each)


BY_ENDPOINT = {
    "messages": Protocol(
        lambda request: _count(request, "messages", "content", lambda part: part["type"] == "tool_result"),
        _anthropic,
    ),
    "responses": Protocol(
        lambda request: sum(
            item.get("type", "").endswith("call_output") for item in request.get("input", [])
        ),
        _responses,
    ),
    "completions": Protocol(
        lambda request: sum(message["role"] == "tool" for message in request.get("messages", [])), _chat
    ),
    "streamGenerateContent": Protocol(
        lambda request: _count(request, "contents", "parts", lambda part: "functionResponse" in part), _google
    ),
}
