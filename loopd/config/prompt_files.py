"""`prompt_file`: a step's prompt, kept in a file of the loopd folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from loopd.config import prompt, yaml
from loopd.config.loop import Loop
from loopd.config.step import Step
from loopd.errors import ConfigError

KEY = "prompt_file:"
"""Goes before a prompt's path where it is kept among the folder's YAML files."""


def named_by(loop: Loop) -> Iterator[tuple[yaml.Location, str]]:
    for role, steps in ("worker", loop.worker), ("reviewer", loop.reviewer):
        for index, step in enumerate(steps):
            if step.prompt_file:
                yield (role, index), step.prompt_file


def read_all(root: Path, document: yaml.Document, loop: Loop) -> dict[str, bytes]:
    return {KEY + path: read(root, path, document, at).encode() for at, path in named_by(loop)}


def read(root: Path, path: str, document: yaml.Document, step: yaml.Location) -> str:
    """`document` names it, in that step."""
    try:
        return _text(yaml.read(root / path, path))
    except ConfigError as error:
        cause = f"{error.problems[0].message} Paths start at the loopd folder."
    except ValueError as error:
        cause = str(error)
    if step not in document.lines:  # One step that stands for a list.
        step = step[:-1]
    raise ConfigError(document.problem((*step, "prompt_file"), f"prompt_file: {path}: {cause}"))


def _text(data: bytes) -> str:
    if len(data) > yaml.MAX_BYTES:
        raise ValueError("It is over 1 MiB. Shorten it.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("It is not UTF-8. Save it as that.") from None
    if not text.strip():
        raise ValueError("It is empty. Write the prompt in it.")
    return prompt.checked(text)


def filled_in(loop: Loop, files: Mapping[str, bytes]) -> Loop:
    """With each file's text as the step's `prompt`, so that a run's snapshot holds it."""
    if not any(named_by(loop)):
        return loop

    def fill(step: Step) -> Step:
        if not step.prompt_file:
            return step
        return step.with_prompt(files[KEY + step.prompt_file].decode())

    steps = {"worker": list(map(fill, loop.worker)), "reviewer": list(map(fill, loop.reviewer))}
    return loop.model_copy(update=steps)
