"""Classifying a change outside any run, under no budget and with no fallback."""

from collections.abc import Sequence
from typing import NamedTuple

from loopd.change import Change
from loopd.classifier.classify import Classification
from loopd.config.classifier import Classifier
from loopd.config.folder import SETTINGS, Config
from loopd.config.step import Sandbox
from loopd.errors import LoopdError
from loopd.results import Hit
from loopd.steps.run import run_step
from loopd.steps.task import Result, Task

SECONDS = 1200


class Classified(NamedTuple):
    hits: list[Hit]
    failure: str
    dollars: float


def teams_classifier(config: Config) -> Classifier:
    """The one in loopd.yaml, or else the first loop's."""
    if isinstance(config.settings.classifier, Classifier):
        return config.settings.classifier
    for loop in config.loops.values():
        if classifier := config.classifier(loop):
            return classifier
    raise LoopdError(f"There is no classifier. Name one in {SETTINGS}: classifier: {{agent: claude-code}}")


def classify(config: Config, classifier: Classifier, changes: Sequence[Change]) -> Classified:
    costs = []

    def ask(prompt: str, files: dict[str, str]) -> Result:
        task = Task(
            step=classifier.step,
            tree=config.root,
            sandbox=config.settings.sandbox_for(Sandbox()),
            settings=config.settings,
            policy=config.policy,
            timeout=SECONDS,
            prompt=prompt,
            files=files,
            blind=True,
        )
        result = run_step(task)
        costs.append(result.record.cost or 0)
        return result

    classification = Classification(classifier, changes, [config.policy])
    readings = list(classification.readings(ask))
    failure = readings[-1].failure if readings else ""
    return Classified(classification.hits(readings), failure, sum(costs))
