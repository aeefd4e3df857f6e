"""What a model call used, in the same terms for every vendor."""

from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]
_BESIDE_THE_TOTAL = ("advisor_message", "compaction")
"""Anthropic leaves iterations of these kinds out of a reply's own counts."""


@dataclass(frozen=True)
class Usage:
    """No token is in two of `input`, `cache_read`, `cache_write` and `output`."""

    model: str = ""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    """With reasoning."""
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    web_searches: int = 0
    service_tier: str = ""
    speed: str = ""
    calls: int = 1
    """More than one where a CLI reports only a sum."""

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


def usage_in(counts: Json, model: str) -> list[Usage]:
    """From a reply's `usage`. One reply may stand for several calls, to several models."""
    if "promptTokenCount" in counts or "totalTokenCount" in counts:
        return [_google(counts, model)]
    if "prompt_tokens" in counts:
        return [_openai(counts, model, "prompt_tokens", "completion_tokens")]
    # A gateway may add OpenAI's total to Anthropic's counts.
    is_anthropic = "cache_read_input_tokens" in counts or "cache_creation_input_tokens" in counts
    if not is_anthropic and ("total_tokens" in counts or "input_tokens_details" in counts):
        return [_openai(counts, model, "input_tokens", "output_tokens")]
    return _with_iterations(counts, model)


def count(counts: Any, *path: str) -> int:
    """Zero for whatever is not there, or is no count."""
    for key in path:
        if not isinstance(counts, dict):
            return 0
        counts = counts.get(key)
    if isinstance(counts, int) and 0 < counts < 10**12:
        return counts
    return 0


def _google(counts: Json, model: str) -> Usage:
    prompt = count(counts, "promptTokenCount") + count(counts, "toolUsePromptTokenCount")
    cached = min(count(counts, "cachedContentTokenCount"), prompt)
    output = count(counts, "candidatesTokenCount") + count(counts, "thoughtsTokenCount")
    output = max(output, count(counts, "totalTokenCount") - prompt)
    return Usage(model, input=prompt - cached, cache_read=cached, output=output)


def _openai(counts: Json, model: str, input_key: str, output_key: str) -> Usage:
    prompt = count(counts, input_key)
    read = min(count(counts, f"{input_key}_details", "cached_tokens"), prompt)
    written = min(count(counts, f"{input_key}_details", "cache_write_tokens"), prompt - read)
    return Usage(
        model,
        input=prompt - read - written,
        cache_read=read,
        cache_write=written,
        # Some servers count reasoning in the total alone.
        output=max(count(counts, output_key), count(counts, "total_tokens") - prompt),
        service_tier=str(counts.get("service_tier") or ""),
    )


def _with_iterations(counts: Json, model: str) -> list[Usage]:
    whole = _anthropic(counts, model)
    listed = counts.get("iterations")
    if not isinstance(listed, list):
        return [whole]
    own = []
    others = []
    for each in listed:
        if isinstance(each, dict):
            usage = _anthropic(each, str(each.get("model") or model))
            if each.get("type") in _BESIDE_THE_TOTAL:
                others.append(usage)
            else:
                own.append(replace(usage, speed=whole.speed))
    if len(own) < 2:
        return [whole, *others]
    own[0] = replace(own[0], web_searches=whole.web_searches)
    return own + others


def _anthropic(counts: Json, model: str) -> Usage:
    written = count(counts, "cache_creation_input_tokens")
    for_an_hour = count(counts, "cache_creation", "ephemeral_1h_input_tokens")
    return Usage(
        model,
        input=count(counts, "input_tokens"),
        cache_read=count(counts, "cache_read_input_tokens"),
        cache_write=written,
        output=count(counts, "output_tokens"),
        cache_write_1h=min(for_an_hour, written),
        web_searches=count(counts, "server_tool_use", "web_search_requests"),
        speed=str(counts.get("speed") or ""),
    )
