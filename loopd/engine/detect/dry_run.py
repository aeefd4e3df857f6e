"""`run --dry-run`: detect, and say what each worker would be told. Nothing is stored."""

from collections.abc import Iterator
from dataclasses import dataclass

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.detect import detectors, evals, lessons
from loopd.engine.detect.detection import Found
from loopd.engine.state import jobs
from loopd.engine.work import prompts
from loopd.policy.catalogue import entries


@dataclass(frozen=True)
class Preview:
    loop: str
    repo: str
    finding: str
    title: str
    prompts: list[str]


def dry_run(engine: Engine, config: Config, name: str, given: Found | None = None) -> Iterator[Preview]:
    """`given` is a person's input, in place of what the detector finds."""
    loop = config.loop(name)
    catalogue = entries.for_proposals(config.policy, loop.catalogue)
    for repo in loop.places:
        paths = engine.remote(repo).paths(loop.branch) if repo and loop.worker else []
        for found in [given] if given else _findings(engine, config, name, repo):
            fields = found.fields
            briefing = entries.briefing(catalogue, prompts.paths_in_mind(fields, paths))
            texts = []
            for step in loop.worker:
                task = prompts.task(step, name, fields, attempt=1, by_hand=given is not None)
                texts.append(prompts.for_worker(loop, step, task, None if given else fields, briefing))
            yield Preview(name, repo, found.key, fields["title"], texts)


def _findings(engine: Engine, config: Config, name: str, repo: str) -> list[Found]:
    loop = config.loop(name)
    if not loop.detect:
        return [Found(now().isoformat(), loop.description or name)]
    # Running a suite would cost money, and its verdict would count.
    if loop.detect.eval:
        return evals.last_detection(engine, config, name, repo).found
    if loop.detect.lessons:
        return lessons.as_grouped(engine, config, loop.detect.lessons).found
    return detectors.detect(jobs.unlisted(engine, name), config, name, repo).found
