"""`detect.lessons`: objections that recur and have no rule yet. And what a draft of one must be."""

import re
from collections.abc import Iterator

from loopd.change import Change
from loopd.config import yaml
from loopd.config.folder import Config
from loopd.config.policy import Policy
from loopd.config.schema import validate
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import Bench
from loopd.errors import ConfigError
from loopd.lessons.recurring import lessons
from loopd.text import one_line


def recurring(bench: Bench) -> Detection:
    assert bench.loop.detect and bench.loop.detect.lessons
    with bench.engine.db.read() as session:
        found = lessons(session, bench.config, bench.loop.detect.lessons)
    return Detection(
        [
            Found(
                each.key,
                f"A rule for: {one_line(each.text, 120)}",
                data={"objections": each.examples, "times": each.before},
            )
            for each in found
            if not each.rule
        ]
    )


def faults_of_draft(config: Config, key: str, changes: list[Change]) -> Iterator[str]:
    """A broken policy file would hold every loop, so a draft is loaded before anyone is asked about it."""
    file = f"policies/{key}.yaml"
    if len(changes) != 1 or not re.fullmatch(rf"(.*/)?{re.escape(file)}", changes[0].path):
        yield f"Write the one file {file}, and change nothing else."
        return
    try:
        policy = validate(Policy, yaml.parse((changes[0].new or "").encode(), file))
    except ConfigError as error:
        yield from map(str, error.problems)
        return
    if policy.model_fields_set != {"catalogue"} or list(policy.catalogue) != [key]:
        yield f"{file} must hold `catalogue:` with the one entry {key}, and nothing else."
    elif key in config.policy.catalogue or file in config.files:
        yield f"The policy already has {key}."
    elif (entry := policy.catalogue[key]).run:
        yield "A drafted entry may not run a command. Use forbid, require, structure or ask."
    elif (entry.patterns or entry.structure) and not (
        entry.examples and entry.examples.bad and entry.examples.good
    ):
        yield "Give the entry examples, both bad and good."
