"""Scripts in an agent's hooks folder that nothing runs."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopd.agents.adapters import AGENT_FOLDERS, AGENTS
from loopd.doctor.files import Files
from loopd.doctor.hook_command import SCRIPT_SUFFIX
from loopd.doctor.report import Advice, Problem

_IS_A_TEST = r"(?i)(^|[-_.])(tests?|spec|example|template)[-_.]|^_"
_MAY_RUN_ONE = (
    rf"{AGENT_FOLDERS}/(.+(\.json|\.toml|\.ya?ml|{SCRIPT_SUFFIX})|(agents|commands|skills)/.+\.md)"
    r"|[^/]+\.(json|ya?ml|sh)|Makefile|\.(husky|githooks)/.+"
)


def remarks(agent: str, files: Files) -> Iterator[Problem | Advice]:
    form = AGENTS[agent].hooks
    if not form.protocol:
        return
    folder = re.escape(AGENTS[agent].folders[0])
    scripts = files.matching(rf"{folder}/hooks/[^/]+{SCRIPT_SUFFIX}")
    if not scripts:
        return
    named = _named(files)
    for path in scripts:
        file = PurePosixPath(path)
        if file.stem in named or re.search(_IS_A_TEST, file.name):
            continue
        fix = f"Add it to {form.files[0]}, or delete it."
        # One that names no event may be meant for git, or for a person.
        if re.search(f"{form.event}|tool_input", files.text(path)):
            yield Problem(agent, path, "hooks unused", f"No settings name this hook, so it never runs. {fix}")
        else:
            yield Advice(path, f"No hook runs this script. {fix}")


def _named(files: Files) -> set[str]:
    """The words in the files that could start a script. None counts as naming itself."""
    named = set()
    for path in files.matching(_MAY_RUN_ONE):
        words = set(re.findall(r"[\w-]+", files.text(path)))
        named |= words - {PurePosixPath(path).stem}
    return named
