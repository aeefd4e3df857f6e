"""Which tests are slow. Plain `pytest` leaves them out, and `pytest -m slow` runs them.

A test is marked for you if it, or one of its fixtures, names a slow part. One that gets
to such a part in another way fails there, and says to mark it.
"""

import inspect

import pytest

NAMES = {"postgres", "gitea", "scripted", "AGENTS_BIN", "sync_playwright", "daemon", "Dispatcher"}
TAKES_SHORTCUTS = pytest.StashKey[bool]()

running = None
"""The test that is under way. None in a benchmark."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # The faults take longest. Begun last, they would leave the other workers idle.
    items.sort(key=lambda item: item.path.parent.name != "faults")
    for item in items:
        if names_used(item) & NAMES or "docker" in _parameters(item):
            item.add_marker("slow")
        item.stash[TAKES_SHORTCUTS] = not item.get_closest_marker("slow")
        if item.get_closest_marker("long") or "postgres" in _parameters(item):
            item.add_marker("slow")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global running
    running = item


def takes_shortcuts():
    """Quick tests do, and so do those that are slow only for their length or their database."""
    return running is not None and running.stash[TAKES_SHORTCUTS]


def only_if_slow(what):
    if running is not None and not running.get_closest_marker("slow"):
        pytest.fail(f"{what} is too slow for the quick tests. Add @pytest.mark.slow.")


def names_used(item):
    functions = [item.function]
    for definitions in item._fixtureinfo.name2fixturedefs.values():
        functions.append(definitions[-1].func)
    return {name for each in functions for name in _names_in(inspect.unwrap(each).__code__)}


def _names_in(code):
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)


def _parameters(item):
    if not hasattr(item, "callspec"):
        return []
    return item.callspec.params.values()
