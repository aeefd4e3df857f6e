"""Where a loop watches less, or its work is verified, asked about or confined less than it was."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from urllib.parse import urlsplit

from loopd.config import environment
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.loosening.lists import missing, named
from loopd.config.settings import Settings
from loopd.config.step import Sandbox


def loosened(before: Config, after: Config, added: Mapping[str, date]) -> Iterator[str]:
    """What loopd.yaml loosens is said once, and not again for each loop."""
    for_all = list(_sandbox(before, Sandbox(), after, Sandbox()))
    yield from (f"By default, steps {each}." for each in for_all)
    yield from _models(before.settings, after.settings)
    yield from _tools(before, after)
    for name, old in before.loops.items():
        new = after.loops.get(name)
        if not old.worker:
            yield from _watching(name, old, new, added.get(name))
        if new:
            yield from _loop(name, before, after, for_all)
    # Otherwise a loop could be loosened quietly by renaming its file.
    for name in missing(after.loops, before.loops):
        by_default = replace(after, loops={name: _with_defaults(after.loops[name])})
        for each in _loop(name, by_default, after, []):
            yield f"A new loop departs from the defaults: {each}"


def _with_defaults(loop: Loop) -> Loop:
    keys = ("sandbox", "classifier", "approval", "catalogue")
    return loop.model_copy(update={key: Loop.model_fields[key].default for key in keys})


def _loop(name: str, before: Config, after: Config, already_said: list[str]) -> Iterator[str]:
    old = before.loops[name]
    new = after.loops[name]
    for each in missing(_sandbox(before, old.sandbox, after, new.sandbox), already_said):
        yield f"The steps of {name} {each}."
    if not old.is_monitor and not new.is_monitor:
        yield from _verification(name, old, new)
        yield from _classifier(name, before, after)


def _watching(name: str, old: Loop, new: Loop | None, added: date | None) -> Iterator[str]:
    """A loop with no worker is itself a safeguard."""
    who = f"The gate {name}" if old.gates_others else f"The monitor {name}"
    if new is None:
        yield f"{who} is gone."
        return
    if old.schedule and not new.schedule:
        yield f"{who} has no schedule any more, and looks only when asked."
    elif old.schedule and new.schedule != old.schedule:
        yield f"{who} now looks at `{new.schedule}`. It was `{old.schedule}`."
    if repos := missing(old.repo, new.repo):
        yield f"{who} no longer watches {named(repos)}."
    if new.branch != old.branch:
        yield f"{who} now watches {new.branch or 'the default branch'}."
    if _sought(new) != _sought(old) and not _looks_further(old, new, added):
        yield f"{who} has another `detect`, and may find less."


def _looks_further(old: Loop, new: Loop, added: date | None) -> bool:
    """It still looks for unapproved commits in each domain, and from the same day or an earlier one."""
    was = old.detect
    now = new.detect
    if not (was and was.unapproved and now and now.unapproved) or missing(was.unapproved, now.unapproved):
        return False
    if now.since == was.since:
        return True
    first_day = was.since or added
    return bool(now.since and first_day and now.since <= first_day)


def _sought(loop: Loop) -> object:
    return loop.detect and loop.detect.model_dump(exclude={"run_forks"})


def _sandbox(before: Config, was: Sandbox, after: Config, now: Sandbox) -> Iterator[str]:
    old = before.settings.sandbox_for(was)
    new = after.settings.sandbox_for(now)
    if old.kind != "host" and new.kind == "host":
        yield "now run on the host, with no sandbox"
    elif old.kind != "host" and "open" not in old.network:
        hosts = missing(new.network, [*old.network, "model"])
        if "open" in hosts:
            yield "may now reach any host"
        elif hosts:
            yield f"may now reach {named(hosts)}"
    added = missing(new.env, old.env)
    if variables := environment.passed(added):
        yield f"may now read {named(variables)}"
    # One such as PYTEST_ADDOPTS decides what the checks let through.
    if variables := list(environment.literals(added)):
        yield f"now get a new value for {named(variables)}"
    if variables := missing(new.setup_env, old.setup_env + old.env):
        yield f"may now read {named(variables)} during setup"


def _models(before: Settings, after: Settings) -> Iterator[str]:
    if after.classifier != before.classifier and before.classifier != "off":
        if after.classifier == "off":
            yield "The classifier is switched off."
        else:
            own = "each loop's own agent"
            yield f"The classifier is now {after.classifier or own}. It was {before.classifier or own}."
    for provider, gateway in after.upstreams.items():
        earlier = before.upstreams.get(provider)
        if not earlier or gateway.url != earlier.url:
            host = urlsplit(gateway.url).hostname
            yield f"Calls to {provider}'s models, the classifier's too, now go to {host}."


def _tools(before: Config, after: Config) -> Iterator[str]:
    for name, server in after.settings.tools.items():
        earlier = before.settings.tools.get(name)
        host = urlsplit(server.url).hostname
        if allowed := missing(server.allow, earlier.allow if earlier else []):
            yield f"Agents that are given {name} may now call {named(allowed)} at {host}, with no gate."
        if earlier and (server.url, server.token_env) != (earlier.url, earlier.token_env):
            yield f"The tools of {name} now have another address or token, at {host}."
    for name, loop in after.loops.items():
        had = _tools_by_role(before.loops[name]) if name in before.loops else []
        for role, tools in _tools_by_role(loop):
            if (role, tools) not in had:
                yield f"A {role} of {name} may now call the tools of {tools}."


def _tools_by_role(loop: Loop) -> list[tuple[str, str]]:
    return sorted({(role, name) for role, _, step in loop.steps for name in step.tools})


def _verification(name: str, old: Loop, new: Loop) -> Iterator[str]:
    if old.always_asks and not new.always_asks:
        yield f"{name} no longer asks for approval of every change."
    elif new.where_it_goes != old.where_it_goes and new.takes_effect and not new.always_asks:
        yield f"Changes by {name} now take effect with no person's approval, unless they are sensitive."
    if new.detect and new.detect.run_forks and not (old.detect and old.detect.run_forks):
        yield f"{name} now runs code from forks."
    if bots := missing(new.pull_request.bots, old.pull_request.bots):
        yield f"{name} now takes requests on its pull requests from {named(bots)}."
    if old.depends_on and new.depends_on != old.depends_on:
        yield f"{name} no longer asks for approval while the suite {old.depends_on} has regressed."
    if checks := missing(old.checks, new.checks):
        yield f"{name} no longer has to pass {named(checks)}."
    if tags := missing(old.catalogue, new.catalogue):
        yield f"{name} no longer has to pass the catalogue's {named(tags)}."
    for step in old.reviewer:
        if step not in new.reviewer:
            yield f"The reviewer {named([step.label])} of {name} is changed or gone."


def _classifier(name: str, before: Config, after: Config) -> Iterator[str]:
    old = before.classifier(before.loops[name])
    new = after.classifier(after.loops[name])
    names_another = before.loops[name].classifier != after.loops[name].classifier
    if old is None or old == new:
        return
    if new is None and (names_another or after.settings.classifier != "off"):
        yield f"No classifier reads the changes by {name} any more."
    elif names_another:
        yield f"The classifier of {name} is now {new}. It was {old}."
