"""Putting a change to a classifier. The engine, `loopd check` and the benchmark each bring an `Ask`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from loopd.change import Change
from loopd.classifier import answers, parts, question
from loopd.classifier.answers import Answer, NoAnswer
from loopd.config.classifier import Classifier
from loopd.config.policy import Policy
from loopd.policy.catalogue.entries import mask_secrets
from loopd.results import Hit, Reading
from loopd.steps.task import Result
from loopd.text import digest, one_line

TRIES = 2
MAX_SENTENCE = 400

Ask = Callable[[str, dict[str, str]], Result]
"""Runs the classifier's step, blind, with this prompt and these files."""


@dataclass(frozen=True)
class Classification:
    classifier: Classifier
    changes: Sequence[Change]
    policies: Sequence[Policy]
    """Today's first. A hit stands unless each of them excepts it."""
    questions: Mapping[str, str] = field(default_factory=dict)
    """The `ask` entries that an agent is to answer as well."""

    def readings(self, ask: Ask, known: Sequence[Reading] = ()) -> Iterator[Reading]:
        """One for each part, up to the first that fails. A part that is `known` is not read again."""
        by_input = {each.given: each for each in known}
        for prompt, files in self._inputs():
            given = digest(repr([str(self.classifier), prompt, files]))
            reading = by_input.get(given) or self._read(ask, prompt, files, given)
            yield reading
            if reading.failure:
                return

    def hits(self, readings: Sequence[Reading]) -> list[Hit]:
        found = dict.fromkeys(hit for reading in readings for hit in reading.hits)
        return [hit for hit in found if not self._is_excepted(hit)]

    def _inputs(self) -> Iterator[tuple[str, dict[str, str]]]:
        if self.classifier.agent:
            meanings = question.meanings(self.policies)
            for part in parts.split(self.changes, self.policies[0]):
                yield question.prompt(meanings, self.questions, part), {}
        elif self.changes:
            diff = "".join(each.patch for each in self.changes)
            yield "", {"LOOPD_DIFF": mask_secrets(diff, self.policies[0])}

    def _read(self, ask: Ask, prompt: str, files: dict[str, str], given: str) -> Reading:
        try:
            answer = self._answer(lambda: ask(prompt, files))
        except NoAnswer as error:
            return Reading(given, failure=self._sentence(str(error)))
        hits = []
        for claim in answer.domains:
            reason = self._sentence(claim.reason or "") or "the classifier says so"
            hits.append(answers.placed(claim, reason, self.changes))
        objections = answer.objections if self.questions else []
        return Reading(given, hits, [self._sentence(each) for each in objections])

    def _answer(self, ask: Callable[[], Result]) -> Answer:
        known = {name for policy in self.policies for name in policy.domains}
        if self.classifier.run:
            return answers.from_command(_finished(ask()), known)
        for _ in range(TRIES - 1):
            result = _finished(ask())
            try:
                return answers.from_agent(result, known)
            except NoAnswer:
                continue
        return answers.from_agent(_finished(ask()), known)

    def _sentence(self, text: str) -> str:
        return one_line(mask_secrets(text, self.policies[0]), MAX_SENTENCE)

    def _is_excepted(self, hit: Hit) -> bool:
        paths = [hit.path] if hit.path else [each.path for each in self.changes]
        binding = [policy for policy in self.policies if hit.domain in policy.domains]
        return all(policy.excepts(hit.domain, path) for policy in binding for path in paths)


def _finished(result: Result) -> Result:
    if result.outcome != "done":
        raise NoAnswer(f"Its step ended as {result.outcome}. {result.detail}")
    return result
