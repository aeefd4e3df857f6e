"""What in a model call has the vendor go to the network, on behalf of a step that may not."""

from collections.abc import Iterator
from typing import Any

# These reach no network. Vendors keep adding tools that do, so any other is taken for one of those.
_HARMLESS = (
    *("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search"),
    *("bash_", "text_editor_", "memory_", "computer", "advisor_"),
)
_SERVICES = ("mcp_servers", "web_search_options")
_ADDRESSES = ("url", "image_url", "file_url", "fileUri", "file_uri")
# These hold a tool's schema, arguments or result, which the vendor takes as text.
_DATA = ("schema", "Schema", "parameters", "args", "arguments", "response", "metadata")


def outreach(value: Any) -> Iterator[str]:
    """The vendor's own tools that a request names, and the addresses that it gives to fetch."""
    if isinstance(value, list):
        for each in value:
            yield from outreach(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            if isinstance(each, str):
                if key in _ADDRESSES and not each.startswith("data:"):
                    yield each
            elif key in _SERVICES and each not in (None, []):
                yield key
            elif not key.endswith(_DATA) and not (key == "input" and isinstance(each, dict)):
                yield from _vendor_tools(each) if key == "tools" else ()
                yield from outreach(each)


def _vendor_tools(tools: Any) -> Iterator[str]:
    for tool in tools if isinstance(tools, list) else [tools]:
        match tool:
            case {"type": kind}:
                names = [str(kind or "custom")]
            case {"name": _} | None:
                names = []
            case _:  # Google names a tool by its key.
                names = list(tool) if isinstance(tool, dict) else [str(tool)]
        yield from (name for name in names if not name.startswith(_HARMLESS))
