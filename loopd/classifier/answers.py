"""Reading what a classifier says: an agent's JSON, or a command's lines."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel, ValidationError

from loopd.agents.adapter import answer_in
from loopd.change import Change
from loopd.errors import LoopdError
from loopd.policy.catalogue.entries import printable
from loopd.results import Hit
from loopd.steps.task import Result
from loopd.text import one_line


class NoAnswer(LoopdError):
    """The message says what the classifier did instead."""


class Claim(BaseModel):
    domain: str
    path: str | None = None
    line: int | None = None
    removed: bool | None = None
    reason: str | None = None


class Answer(BaseModel):
    domains: list[Claim]
    objections: list[str] = []


def from_agent(result: Result, known: Collection[str]) -> Answer:
    try:
        answer = Answer.model_validate(answer_in(result.record.text))
    except ValidationError:
        raise NoAnswer(f"Its answer could not be read: {result.record.text or 'it was empty.'}") from None
    _require_known(answer, known)
    return answer


def from_command(result: Result, known: Collection[str]) -> Answer:
    if result.exit_code != 0:
        raise NoAnswer(f"It exited {result.exit_code}. {result.stderr}")
    if result.truncated:
        raise NoAnswer("It printed too much to be read whole.")
    answer = Answer(domains=[])
    for line in filter(str.strip, result.stdout.split("\n")):
        try:
            answer.domains.append(Claim.model_validate_json(line))
        except ValidationError:
            raise NoAnswer(f"It printed a line that is not a JSON object with a domain: {line}") from None
    _require_known(answer, known)
    return answer


def _require_known(answer: Answer, known: Collection[str]) -> None:
    for claim in answer.domains:
        if claim.domain not in known:
            raise NoAnswer(f"It named {one_line(claim.domain, 40)}, which is no domain.")


def placed(claim: Claim, reason: str, changes: Sequence[Change]) -> Hit:
    """On the nearest changed line. A place that the diff lacks is dropped, but its domain never is."""
    change = _file_meant(claim.path or "", changes)
    if change is None:
        return Hit(claim.domain, "", 0, reason, source="classifier")
    path = printable(change.path)
    places = [(line, False) for line in change.added] + [(line, True) for line in change.removed]
    said = claim.line
    if not said or not places:
        return Hit(claim.domain, path, 0, reason, source="classifier")
    line, removed = min(places, key=lambda each: (abs(each[0] - abs(said)), each[1] != bool(claim.removed)))
    return Hit(claim.domain, path, line, reason, removed, "classifier")


def _file_meant(path: str, changes: Sequence[Change]) -> Change | None:
    if len(changes) == 1:
        return changes[0]
    return next((each for each in changes if printable(each.path) == path), None)
