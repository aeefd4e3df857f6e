"""Hook files that an agent will drop, and hooks that will never run."""

import posixpath
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from loopd.agents.adapters import AGENTS
from loopd.agents.hook_format import HookFormat
from loopd.doctor import hook_faults, matchers
from loopd.doctor.files import BROKEN_LINK, Files
from loopd.doctor.hook_command import Hook
from loopd.doctor.report import Problem
from loopd.text import one_line

_BEFORE_A_TOOL = r"(?i)pre_?tool_?use|before_?tool"
_NOT_EVENTS = ("enabled", "disabled", "description")


class Fault(NamedTuple):
    where: str
    """The place in the file."""
    message: str
    drops_hooks: bool = False
    """Whether it stops all of the file's hooks, though the file can be parsed."""
    script: str = ""
    """The script that is at fault, if the hook file is not."""


def hook_files(agent: str, files: Files) -> list[str]:
    form = AGENTS[agent].hooks
    globs = [*form.files, *form.misplaced]
    patterns = [re.escape(glob).replace(r"\*", "[^/]+") for glob in globs]
    return files.matching("|".join(patterns))


def problems(agent: str, files: Files) -> Iterator[Problem]:
    check = _HookCheck(AGENTS[agent].hooks, files)
    for path in hook_files(agent, files):
        for fault in check.file(path):
            kind = f"hooks {fault.where}".strip()
            yield Problem(agent, fault.script or path, kind, fault.message)


def why_dropped(agent: str, path: Path, settings: Any) -> str | None:
    """Why the agent would run none of the hooks in `settings`, if saved at `path`."""
    check = _HookCheck(AGENTS[agent].hooks, Files(path.parent))
    for fault in [*check.settings(settings), *check.switch("")]:
        if fault.drops_hooks:
            return fault.message
    return None


@dataclass(frozen=True)
class _HookCheck:
    """Each method gives the faults of one part of a hook file."""

    form: HookFormat
    files: Files

    def file(self, path: str) -> Iterator[Fault]:
        form = self.form
        if not self.files.real(path):
            yield Fault("", BROKEN_LINK)
        elif path in form.misplaced:
            cause = "The agent does not look for hooks in this file."
            yield Fault("", f"{cause} Move them to {form.files[0]}.")
        elif form.syntax == "javascript":
            yield from _plugin_faults(self.files.data(path))
        elif not form.allows_bom and self.files.has_bom(path):
            cause = "This file is dropped, since it starts with a byte order mark (BOM)."
            yield Fault("BOM", f"{cause} Save it without.")
        else:
            yield from self._json(path)

    def settings(self, settings: Any) -> Iterator[Fault]:
        if not isinstance(settings, dict):
            yield _dropped("its top level", "is not an object. Write {...}.")
        elif self.form.named_sets:
            for name, events in settings.items():
                yield from self._set(name, events)
        else:
            yield from self._top_level(settings)
            yield from self._set("hooks", settings.get("hooks", {}))

    def switch(self, folder: str) -> Iterator[Fault]:
        switch = self.form.switch
        if not switch:
            return
        path = posixpath.join(folder, switch.file)
        if path in self.form.files:  # It is reported under its own name.
            return
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if switch.is_off(self.files.text(path)):
                yield _dropped(switch.key, f"is {switch.off} in {switch.file}. Remove it.")

    def _json(self, path: str) -> Iterator[Fault]:
        comments = self.form.syntax == "json-with-comments"
        try:
            settings = self.files.json(path, comments=comments)
        except ValueError as error:
            cause = f"This file is dropped, since it is not valid JSON ({error})."
            yield Fault("", f"{cause} Correct it; use UTF-8.")
            return
        yield from self.settings(settings)
        yield from self.switch(posixpath.dirname(path))

    def _top_level(self, settings: dict[str, Any]) -> Iterator[Fault]:
        form = self.form
        for key, value in settings.items():
            if re.fullmatch(f"{_BEFORE_A_TOOL}|{form.event}", key):
                yield _dropped(key, 'is at the top level. Put it under "hooks".')
            elif form.key_fault and (cause := form.key_fault(key, value)):
                yield _dropped(key, cause)
            elif fault := _switched_off(key, value):
                yield fault
        version = form.version
        if version and settings.get("hooks") and settings.get("version") != version:
            yield _dropped("version", f'is not {version}. Add "version": {version}.')

    def _set(self, name: str, events: Any) -> Iterator[Fault]:
        if not isinstance(events, dict):
            fix = "Remove it, or write {EVENT: [...]}."
            yield _dropped(name, f"is taken for a set of hooks. {fix}")
            return
        for event, entries in events.items():
            if not event.startswith(("_", "$")) and event not in _NOT_EVENTS:
                yield from self._event(f"{name}.{event}", event, entries)

    def _event(self, where: str, event: str, entries: Any) -> Iterator[Fault]:
        if cause := self._why_never_fired(event):
            yield Fault(where, f"{one_line(event, 80)} never fires, since {cause}")
        elif not _is_list_of_objects(entries):
            yield _dropped(where, "is not a list of objects. Write [{...}].")
        else:
            for index, entry in enumerate(entries):
                yield from self._entry(f"{where}[{index}]", event, entry)

    def _why_never_fired(self, event: str) -> str | None:
        form = self.form
        if form.shell and event != form.event and re.fullmatch(_BEFORE_A_TOOL, event):
            return f"this agent calls it {form.event}. Rename it."
        if form.protocol and event not in form.protocol.events:
            nearest = get_close_matches(event[:80], form.protocol.events, cutoff=0)
            return f"the agent has no such event. The nearest are {', '.join(nearest)}."
        return None

    def _entry(self, where: str, event: str, entry: dict[str, Any]) -> Iterator[Fault]:
        form = self.form
        if cause := matchers.why_dead(form, event, entry.get("matcher")):
            yield Fault(where, f"{where} never runs, since {cause}")
        # In named sets, only the event before a command groups its handlers.
        is_group = form.shell and (event == form.event or not form.named_sets)
        handlers = entry.get("hooks", None if is_group else [entry])
        if not _is_list_of_objects(handlers):
            fix = 'Write "hooks": [{"type": "command", ...}].'
            yield _dropped(where, f"has no list of handlers. {fix}")
            return
        for index, handler in enumerate(handlers):
            place = f"{where}.hooks[{index}]" if is_group else where
            yield from self._timeout(place, handler)
            yield from self._command(place, event, handler)

    def _timeout(self, where: str, handler: dict[str, Any]) -> Iterator[Fault]:
        key = self.form.timeout_key
        if key not in handler:
            return
        timeout = handler[key]
        unit = self.form.timeout_unit
        place = f"{where}.{key}"
        if unit == "whole-seconds" and type(timeout) is not int:
            yield _dropped(place, "is not a whole number. Write one, without quotes.")
        elif type(timeout) not in (int, float):
            yield _dropped(place, "is not a number. Write one, without quotes.")
        elif unit == "milliseconds" and timeout < 1000:
            yield Fault(
                place,
                f"{where} gets {timeout} milliseconds, and the command runs if it takes "
                "longer. Write the timeout in milliseconds, such as 20000.",
            )

    def _command(self, where: str, event: str, handler: dict[str, Any]) -> Iterator[Fault]:
        if handler.get("type", "command") != "command":
            return
        command = handler.get("command") or handler.get("bash") or handler.get("powershell")
        if not isinstance(command, str):
            yield _dropped(where, "has no command. Add one.")
            return
        hook = Hook(self.form, self.files, event, handler, command)
        for kind, message, script in hook_faults.faults(hook):
            if script:
                yield Fault(kind, f"This hook {message}", script=script)
            else:
                yield Fault(f"{where} {kind}".strip(), f"{where} {message}")


def _switched_off(key: str, value: Any) -> Fault | None:
    """These are reported in any agent's file, since agents borrow each other's keys."""
    if (key, value) == ("disableAllHooks", True):
        return _dropped(key, "is true. Remove it.")
    if key == "hooksConfig" and isinstance(value, dict) and value.get("enabled") is False:
        return _dropped("hooksConfig.enabled", "is false. Remove it.")
    return None


def _plugin_faults(source: bytes) -> Iterator[Fault]:
    """Node parses the plugin, and runs none of it."""
    node = shutil.which("node")
    if not node:
        return
    argv = [node, "--input-type=module", "--check"]
    checked = subprocess.run(argv, input=source, capture_output=True, cwd="/", env={})
    if error := re.search(r"(?m)^SyntaxError.*", checked.stderr.decode(errors="replace")):
        cause = f"it cannot be parsed ({one_line(error[0])})"
        yield Fault("", f"This plugin is dropped, since {cause}. Correct it.")


def _dropped(where: str, cause: str) -> Fault:
    message = f"The hooks in this file are dropped: {one_line(where, 80)} {cause}"
    return Fault(where, message, drops_hooks=True)


def _is_list_of_objects(value: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
