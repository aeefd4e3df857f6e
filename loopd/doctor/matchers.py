"""Matchers that fit no tool."""

import re
from typing import Any

from loopd.agents.adapters import AGENTS, any_of
from loopd.agents.hook_format import HookFormat
from loopd.text import one_line

TOOL_EVENT = r"(?i)(pre|post)tooluse(failure)?|(before|after)tool|permissionrequest"
_FORMS = [agent.hooks for agent in AGENTS.values()]
_ANY_TOOL = any_of(tool for form in _FORMS for tool in (form.shell, *form.tools))


def why_dead(form: HookFormat, event: str, matcher: Any) -> str | None:
    """A matcher for a tool that loopd does not know, such as an MCP tool, passes."""
    if not form.shell or not re.fullmatch(TOOL_EVENT, event) or not isinstance(matcher, str):
        return None
    if not _is_for_common_tools(matcher):
        return None
    if any(_fits(form, matcher, tool) for tool in (form.shell, *form.tools)):
        return None
    cause = f"its matcher, {one_line(matcher, 80)}, fits none of this agent's tools."
    names = ", ".join(list(dict.fromkeys([form.shell, *form.tools]))[:5])
    return f"{cause} Match {names} or another by its name, and test arguments in the hook."


def _is_for_common_tools(matcher: str) -> bool:
    """Whether each alternative starts with some agent's tool, or is a condition on one."""
    if re.match(r"tool\w* *(==|in |matches )", matcher):
        return True
    alternatives = re.sub(r"\([^()]*\)", "", matcher).split("|")
    return all(re.match(rf"(?i)[ ^]*{_ANY_TOOL}\b", each) for each in alternatives)


def _fits(form: HookFormat, matcher: str, tool: str) -> bool:
    if re.fullmatch(form.name_list, matcher):
        return tool in re.split("[|, ]", matcher)
    try:
        return bool(re.search(matcher, tool))
    except (re.error, OverflowError, RecursionError):
        return False
