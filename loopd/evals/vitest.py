"""EVAL.ts checkers, in the surroundings that @vercel/agent-eval gives them."""

import json
import re
from typing import Any, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from loopd.agents.record import Record, ToolKind
from loopd.config.fixture import PLAIN, File, Fixture
from loopd.config.step import Step
from loopd.evals.checks import Scene, StepError, harness, said
from loopd.evals.judge import THE_FILES, ask
from loopd.git import contents

MAX_QUESTIONS = 20
_FOLDER = "__agent_eval__"
_VITEST = f"vitest run --root . --config {_FOLDER}/vitest.config.mjs"
# A missing package is the fixture's fault. A missing file of the project's may well be the agent's.
_CHECKER_IS_BROKEN = re.compile(r"loopd cannot check|No test (suite )?found|Cannot find package .*/EVAL\.")
_WHERE = {
    "environment": THE_FILES,
    "transcript": f"The work is how it went about the task, which {_FOLDER}/transcript.txt records.",
}


class _Report(BaseModel):
    tests: list[tuple[str, str]]
    faults: list[str]
    """Errors outside any test."""
    uncompiled: list[str]
    """The checker's own files that could not be compiled."""


def by_vitest(scene: Scene, fixture: Fixture, judge: Step | None) -> dict[str, str]:
    if not (checker := fixture.vitest_file):
        return {}
    verdicts: list[dict[str, Any]] = []
    while True:
        report = _run(scene, fixture, checker, verdicts)
        asked = contents.read(scene.space, f"{_FOLDER}/questions.jsonl")
        if not (asked and asked.data):
            return _checks(checker, report)
        for line in dict.fromkeys(asked.data.splitlines()):
            if len(verdicts) >= MAX_QUESTIONS:
                raise StepError(f"{checker} asks the judge over {MAX_QUESTIONS} questions. Ask fewer.")
            subject, criterion = TypeAdapter(tuple[str, str]).validate_json(line)
            answer = ask(scene, fixture, judge, _WHERE.get(subject, ""), criterion)
            verdicts.append({"question": [subject, criterion], **answer.model_dump(by_alias=True)})


def _run(scene: Scene, fixture: Fixture, checker: str, verdicts: list[dict[str, Any]]) -> _Report:
    texts = {
        **{name: harness(name) for name in ("helper.mjs", "vitest.config.mjs")},
        "results.json": json.dumps({"o11y": summary(scene.record)}),
        "transcript.txt": scene.transcript,
        "verdicts.json": json.dumps(verdicts),
    }
    given = {f"{_FOLDER}/{name}": File(PLAIN, text.encode()) for name, text in texts.items()}
    contents.put(scene.space, {_FOLDER: None, **fixture.hidden, **given})
    # The project's own vitest, if setup installed it: its plugins would not find another.
    command = f"node_modules/.bin/{_VITEST}" if _has_own_vitest(scene) else _VITEST
    result = scene.step(f"checker {checker}", Step(run=command), env={"LOOPD_CHECKER": checker, "CI": "1"})
    try:
        return _Report.model_validate_json(result.output)
    except ValidationError:
        raise StepError(f"{checker} gave no answer: {said(result)}") from None


def _has_own_vitest(scene: Scene) -> bool:
    return "node_modules" in scene.space.provided and bool(
        contents.read(scene.space, "node_modules/.bin/vitest")
    )


def _checks(checker: str, report: _Report) -> dict[str, str]:
    if report.uncompiled:
        causes = [*report.faults, *(why for _, why in report.tests)]
        raise StepError(f"{report.uncompiled[0]} cannot be compiled: {next(filter(None, causes), '')}")
    found: dict[str, str] = {}
    for name, why in [*report.tests, *((checker, fault) for fault in report.faults)]:
        if _CHECKER_IS_BROKEN.search(why):
            raise StepError(f"{checker} is at fault: {why}")
        found[name] = found.get(name) or why
    if not found:
        raise StepError(f"{checker} ran no test. Add one, or stop skipping them.")
    return found


def summary(record: Record) -> dict[str, Any]:
    endings = [{} if code is None else {"exitCode": code, "success": code == 0} for code in record.exit_codes]
    ran = [{"command": command, **end} for command, end in zip(record.commands, endings, strict=True)]
    return {
        "totalTurns": record.turns,
        "toolCalls": {kind: record.tools.get(kind, 0) for kind in get_args(ToolKind)},
        "totalToolCalls": sum(record.tools.values()),
        "webFetches": [{"url": url} for url in record.urls],
        "filesRead": record.files_read,
        "filesModified": record.files_modified,
        "shellCommands": ran,
        "errors": record.errors,
        "thinkingBlocks": record.thoughts,
    }
