"""JSON Schemas for editors, made from the same models that check the files."""

import json
from pathlib import Path

from pydantic import BaseModel

from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.config.settings import Settings
from loopd.config.suite import Suite

FOLDER = "schemas"
MODELS: dict[str, type[BaseModel]] = {"settings": Settings, "loop": Loop, "policy": Policy, "suite": Suite}


def write_schemas(root: Path) -> None:
    (root / FOLDER).mkdir(exist_ok=True)
    for name, model in MODELS.items():
        (root / FOLDER / f"{name}.json").write_text(json.dumps(model.model_json_schema(), indent=1) + "\n")


def header(name: str) -> str:
    """The first line of a file, by which an editor finds its schema."""
    return f"# yaml-language-server: $schema={'' if name == 'settings' else '../'}{FOLDER}/{name}.json\n"
