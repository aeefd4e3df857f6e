"""`prompt_file`: a step's prompt, kept in a file of the loopd folder."""

from collections.abc import Mapping
from pathlib import Path

from loopd.config import prompt, yaml
from loopd.config.loop import Loop
from loopd.config.step import Step
from loopd.errors import ConfigError

KEY = "prompt_file:"
"""Goes before a prompt's path where it is kept among the folder's YAML files."""


def named_by(loop: Loop) -> list[str]:
    return [step.prompt_file for _, _, step in loop.steps if step.prompt_file]


def read_all(root: Path, document: yaml.Document, loop: Loop) -> dict[str, bytes]:
    files = {}
    for role, index, step in loop.steps:
        if step.prompt_file:
            at = document.step(role, index, "prompt_file")
            files[KEY + step.prompt_file] = read(root, step.prompt_file, document, at).encode()
    return files


def read(root: Path, path: str, document: yaml.Document, at: yaml.Location) -> str:
    """`document` names it, at that place."""
    try:
        return _text(yaml.read(root / path, path))
    except ConfigError as error:
        cause = f"{error.problems[0].message} Paths start at the loopd folder."
    except ValueError as error:
        cause = str(error)
    raise ConfigError(document.problem(at, f"prompt_file: {path}: {cause}"))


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
    if not named_by(loop):
        return loop

    def fill(step: Step) -> Step:
        if not step.prompt_file:
            return step
        return step.with_prompt(files[KEY + step.prompt_file].decode())

    steps = {"worker": list(map(fill, loop.worker)), "reviewer": list(map(fill, loop.reviewer))}
    return loop.model_copy(update=steps)
