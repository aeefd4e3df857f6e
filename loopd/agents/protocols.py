"""The four streaming protocols, as far as the scripted model speaks them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from loopd.agents.usage import Json, Usage

SMALL = Usage(input=100, output=20)
TOKENS = SMALL.tokens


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


def answering(value: Any, request: Json) -> Reply:
    """Claude Code takes a structured answer through a tool; the others, as text."""
    offered = "StructuredOutput" in _tools(request)
    return Call("StructuredOutput", value) if offered else Say(json.dumps(value))


def aside(path: str) -> Json:
    """For what a CLI asks on the side: a count of tokens, or Gemini's choice of a model."""
    if not path.endswith(":generateContent"):
        return {"input_tokens": SMALL.input, "totalTokens": SMALL.input}
    choice = {"reasoning": "", "model_choice": "flash", "complexity_reasoning": "", "complexity_score": 1}
    return next(_google(Say(json.dumps(choice)), {}, replace(SMALL, model=model_asked(path, {}))))


def model_asked(path: str, request: Json) -> str:
    return str(request.get("model") or path.rpartition("/")[2].partition(":")[0])


def _tools(request: Json) -> list[str]:
    declared = (tool.get("functionDeclarations", [tool]) for tool in request.get("tools") or [])
    return [each.get("function", each).get("name") for group in declared for each in group]


def _resolved(reply: Reply, request: Json, usual: str) -> Call | Say:
    """A shell command as a call of OpenCode's shell tool, or else of the vendor's own CLI's."""
    if not isinstance(reply, Shell):
        return reply
    tool = "bash" if "bash" in _tools(request) else usual
    return Call(tool, {"cmd" if tool == "exec_command" else "command": reply.command})


def _anthropic(reply: Reply, request: Json, usage: Usage) -> Iterator[Json]:
    message: Json = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    counts = {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_1h,
            "ephemeral_1h_input_tokens": usage.cache_write_1h,
        },
        "output_tokens": 1,
    }
    message |= {"model": usage.model, "usage": counts}
    if isinstance(reply := _resolved(reply, request, "Bash"), Say):
        block: Json = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": reply.text}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": reply.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": usage.output}}
    yield {"type": "message_stop"}


def _openai_counts(usage: Usage, input_key: str, output_key: str) -> Json:
    return {
        input_key: usage.tokens - usage.output,
        f"{input_key}_details": {"cached_tokens": usage.cache_read},
        output_key: usage.output,
        "total_tokens": usage.tokens,
    }


def _responses(reply: Reply, request: Json, usage: Usage) -> Iterator[Json]:
    name = uuid4().hex
    item: Json = {"id": f"item_{name}", "call_id": f"call_{name}", "status": "completed"}
    if isinstance(reply := _resolved(reply, request, "exec_command"), Say):
        content = [{"type": "output_text", "text": reply.text}]
        item |= {"type": "message", "role": "assistant", "content": content}
    elif request.get("tools"):
        item |= {"type": "function_call", "name": reply.tool, "arguments": json.dumps(reply.arguments)}
    else:  # Codex's newer models call their tools from JavaScript.
        code = f"text(await tools.{reply.tool}({json.dumps(reply.arguments)}))"
        item |= {"type": "custom_tool_call", "name": "exec", "input": code}
    response = {"id": f"resp_{name}", "created_at": 0, "model": usage.model}
    counts = _openai_counts(usage, "input_tokens", "output_tokens")
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    if isinstance(reply, Say):
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"usage": counts}}


def _chat(reply: Reply, request: Json, usage: Usage) -> Iterator[Json]:
    if isinstance(reply := _resolved(reply, request, "bash"), Say):
        choice: Json = {"delta": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
    else:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        choice = {"delta": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    counts = _openai_counts(usage, "prompt_tokens", "completion_tokens")
    choices = [{"index": 0, **choice}]
    yield {"id": uuid4().hex, "model": usage.model, "choices": choices, "usage": counts}


def _google(reply: Reply, request: Json, usage: Usage) -> Iterator[Json]:
    if isinstance(reply := _resolved(reply, request, "run_shell_command"), Say):
        part: Json = {"text": reply.text}
    else:
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": usage.tokens - usage.output,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.tokens,
        },
        "modelVersion": usage.model,
    }


def tool_results(request: Json) -> int:
    messages = request.get("messages") or request.get("input") or request.get("contents") or []
    contents = [each.get("content") or each.get("parts") for each in messages]
    parts = [part for each in contents if isinstance(each, list) for part in each]
    return sum(
        each.get("role") == "tool"
        or each.get("type", "").endswith(("tool_result", "call_output"))
        or "functionResponse" in each
        for each in messages + parts
    )


BY_ENDPOINT: dict[str, Callable[[Reply, Json, Usage], Iterator[Json]]] = {
    "messages": _anthropic,
    "responses": _responses,
    "completions": _chat,
    "streamGenerateContent": _google,
}
