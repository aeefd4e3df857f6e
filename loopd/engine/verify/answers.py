"""Reading a reviewer's answer: an agent's JSON, or a command's exit status and lines."""

import re
from typing import Literal

from pydantic import BaseModel

from loopd.errors import LoopdError, choices
from loopd.steps.task import Result
from loopd.text import clip, one_line

MAX_OBJECTIONS = 30


class Answer(BaseModel):
    verdict: Literal["pass", "object"]
    summary: str = ""
    objections: list[str] = []
    notes: list[str] = []
    domains: list[str] = []

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def faults(self) -> list[str]:
        if self.passed:
            return []
        if not self.objections:
            return [self.summary or "The reviewer objected, and gave no reason."]
        return _bounded(self.objections)

    @property
    def remarks(self) -> list[str]:
        """What need not be fixed. That is all that a reviewer says when it passes the change."""
        if self.passed:
            return _bounded(self.objections + self.notes)
        return _bounded(self.notes)


def _bounded(texts: list[str]) -> list[str]:
    kept = [clip(each, 2000) for each in texts[:MAX_OBJECTIONS]]
    if len(texts) > len(kept):
        kept[-1] += f"\n…and {len(texts) - len(kept):,} more, which were not kept."
    return kept


def schema(domains: list[str]) -> dict[str, object]:
    """Written out, since OpenAI's strict mode wants every field required and nothing else allowed."""
    fields = {
        "verdict": {"type": "string", "enum": ["pass", "object"]},
        "summary": {"type": "string"},
        "objections": {"type": "array", "items": {"type": "string"}},
        "notes": {"type": "array", "items": {"type": "string"}},
        "domains": {"type": "array", "items": {"type": "string", "enum": domains}},
    }
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def from_agent(result: Result, known_domains: list[str]) -> Answer:
    answer = Answer.model_validate(result.record.answer)
    _require_known(answer.domains, known_domains)
    return answer


def from_command(result: Result, known_domains: list[str]) -> Answer:
    if result.exit_code not in (0, 1):
        printed = clip(result.stdout + result.stderr, 1000)
        raise LoopdError(f"The reviewer exited {result.exit_code}; 0 passes and 1 objects. {printed}")
    lines = []
    domains = []
    for line in map(str.strip, result.stdout.splitlines()):
        if named := re.fullmatch(r"domain: *(\S+)", line):
            domains.append(named[1])
        elif line:
            lines.append(line)
    _require_known(domains, known_domains)
    if result.exit_code:
        return Answer(verdict="object", summary=one_line(result.stderr), objections=lines, domains=domains)
    return Answer(verdict="pass", summary=one_line(" ".join(lines), 500), domains=domains)


def _require_known(domains: list[str], known: list[str]) -> None:
    for name in domains:
        if name not in known:
            fix = choices(name, known)
            raise LoopdError(f"The reviewer named an unknown domain, {one_line(name, 40)}. {fix}")
