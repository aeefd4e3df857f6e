"""What a drafted catalogue entry must be."""

from loopd.change import Change
from loopd.config import yaml
from loopd.config.folder import Config
from loopd.config.policy import Policy
from loopd.config.schema import validate
from loopd.errors import ConfigError


def load(key: str, change: Change) -> Policy:
    text = change.new or ""
    return validate(Policy, yaml.parse(text.encode(), f"policies/{key}.yaml"))


def faults_of_draft(config: Config, key: str, changes: list[Change]) -> list[str]:
    """A broken policy file would hold every loop, so a draft is loaded before anyone is asked about it."""
    file = f"policies/{key}.yaml"
    if len(changes) != 1 or not f"/{changes[0].path}".endswith(f"/{file}"):
        return [f"Write the one file {file}, and change nothing else."]
    try:
        policy = load(key, changes[0])
    except ConfigError as error:
        return [str(problem) for problem in error.problems]

    if policy.model_fields_set != {"catalogue"} or list(policy.catalogue) != [key]:
        return [f"{file} must hold `catalogue:` with the one entry {key}, and nothing else."]
    if key in config.policy.catalogue or file in config.files:
        return [f"The policy already has {key}."]
    entry = policy.catalogue[key]
    if entry.run:
        return ["A drafted entry may not run a command. Use forbid, require, structure or ask."]
    has_examples = entry.examples and entry.examples.bad and entry.examples.good
    if (entry.patterns or entry.structure) and not has_examples:
        return ["Give the entry examples, both bad and good."]
    return []
