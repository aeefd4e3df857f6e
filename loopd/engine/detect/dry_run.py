"""A dry run: detect, and say what each worker would be told. Nothing is stored."""

from collections.abc import Iterator
from typing import Any

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine import prompts
from loopd.engine.context import Engine
from loopd.engine.detect import tick as detect
from loopd.engine.detect.detection import Found
from loopd.policy.catalogue import entries as catalogue


def rehearse(engine: Engine, config: Config, name: str) -> Iterator[dict[str, Any]]:
    loop = config.loop(name)
    entries = catalogue.for_proposals(config.policy, loop.catalogue)
    for repo in loop.repo or [""]:
        paths = engine.remote(repo).paths(loop.branch) if repo and loop.worker else []
        own = [Found(now().isoformat(), loop.description or name)]
        for found in detect.detect(engine, config, name, repo).found if loop.detect else own:
            data = found.fields
            briefing = catalogue.briefing(entries, prompts.paths_in_mind(data, paths))
            texts = [
                prompts.for_worker(loop, step, prompts.task(step, name, data, 1), data, briefing)
                for step in loop.worker
            ]
            yield {"loop": name, "repo": repo, "finding": found.key, "title": data["title"], "prompts": texts}
