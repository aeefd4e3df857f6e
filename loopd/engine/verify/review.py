"""One reviewer's verdict. Anything but a clear pass is no pass."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from loopd.config.step import Step
from loopd.engine.state import budgets
from loopd.engine.state.jobs import Wait
from loopd.engine.step_runner import Bench
from loopd.errors import LoopdError, choices
from loopd.steps.task import Result
from loopd.text import clip, one_line

ASKS = 2
MAX_OBJECTIONS = 30


class Verdict(BaseModel):
    verdict: Literal["pass", "object"]
    summary: str = ""
    objections: list[str] = []
    domains: list[str] = []

    @property
    def passed(self) -> bool:
        return self.verdict == "pass" and not self.objections

    @property
    def faults(self) -> list[str]:
        said = [clip(each, 2000) for each in self.objections[:MAX_OBJECTIONS]]
        return [] if self.passed else said or [self.summary or "The reviewer objected, and gave no reason."]


def schema(domains: list[str]) -> dict[str, Any]:
    """Written out, since OpenAI's strict mode wants every field required and nothing else allowed."""
    fields = {
        "verdict": {"type": "string", "enum": ["pass", "object"]},
        "summary": {"type": "string"},
        "objections": {"type": "array", "items": {"type": "string"}},
        "domains": {"type": "array", "items": {"type": "string", "enum": domains}},
    }
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def review(bench: Bench, step: Step, domains: list[str], **given: Any) -> Verdict:
    if step.run:
        return _known(_from_command(_finished(bench, bench.step("reviewer", step, **given))), domains)
    for _ in range(ASKS):
        result = _finished(
            bench, bench.step("reviewer", step, read_only=True, answer_schema=schema(domains), **given)
        )
        try:
            return _known(Verdict.model_validate(result.record.answer), domains)
        except (ValidationError, LoopdError):
            said = one_line(result.record.text)
    raise LoopdError(f"The reviewer gave no readable verdict in {ASKS} tries. It said: {said}")


def _finished(bench: Bench, result: Result) -> Result:
    if result.outcome == "over-budget":
        raise Wait("Today's tokens ran out during the review.", budgets.tomorrow(bench.config))
    if result.outcome != "done":
        raise LoopdError(f"The reviewer gave no verdict ({result.outcome}). {result.detail}")
    return result


def _from_command(result: Result) -> Verdict:
    if result.exit_code not in (0, 1):
        said = clip(result.stdout + result.stderr, 1000)
        raise LoopdError(f"The reviewer exited {result.exit_code}; 0 passes and 1 objects. {said}")
    lines = [line.strip() for line in result.stdout.splitlines() if line.strip()]
    added = {line: found[1] for line in lines if (found := re.fullmatch(r"domain: *(\S+)", line))}
    lines, domains = [line for line in lines if line not in added], list(added.values())
    if result.exit_code:
        return Verdict(verdict="object", summary=one_line(result.stderr), objections=lines, domains=domains)
    return Verdict(verdict="pass", summary=one_line(" ".join(lines), 500), domains=domains)


def _known(verdict: Verdict, domains: list[str]) -> Verdict:
    for name in verdict.domains:
        if name not in domains:
            raise LoopdError(
                f"The reviewer named an unknown domain, {one_line(name, 40)}. {choices(name, domains)}"
            )
    return verdict
