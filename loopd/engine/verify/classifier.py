"""The classifier's reading of a proposal that may land. It only adds, and no answer is never a pass."""

from dataclasses import asdict

from sqlmodel import col, select

from loopd.change import Change
from loopd.classifier.classify import Classification
from loopd.config.classifier import Classifier
from loopd.engine.gate import overruling
from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs
from loopd.engine.verify import outcome, policy
from loopd.engine.verify.outcome import Examination
from loopd.results import Objection, Reading, Verdict
from loopd.steps.task import Result
from loopd.store.tables import Proposal, Run

NAME = "classifier"


def examine(opened: OpenRun, changes: list[Change], so_far: Examination) -> Examination:
    """It also sees to the `ask` entries of a loop that has no reviewer."""
    classifier = opened.config.classifier(opened.loop) if changes else None
    questions = {} if opened.loop.reviewer and opened.may_run_code else policy.questions(opened, changes)
    if not _may_land(opened, so_far):
        names = [NAME] if classifier else []
        return Examination(not_run=names + list(questions))
    found = Examination()
    if classifier:
        asked = questions if classifier.agent else {}
        found = _classify(opened, Classification(classifier, changes, opened.policies, asked))
    if not found.verdicts:
        for name, question in questions.items():
            text = f"No reviewer or agent answered this, so a person must: {question} [{name}]"
            found.objections.append(Objection("ask", name, text))
    return found


def _may_land(opened: OpenRun, so_far: Examination) -> bool:
    """People may overrule any objection but a secret, once the attempts have run out."""
    if overruling.refusal(so_far.objections, opened.runner.policy):
        return False
    return not outcome.goes_back(opened, so_far)


def _classify(opened: OpenRun, classification: Classification) -> Examination:
    readings = _read(opened, classification)
    found = Examination(hits=classification.hits(readings))
    if failure := readings[-1].failure:
        text = (
            f"The classifier gave no answer, so the change may touch domains that are not listed. {failure}"
        )
        found.objections.append(Objection("classifier", NAME, text))
    elif classification.questions:
        faults = dict.fromkeys(fault for reading in readings for fault in reading.objections)
        found.objections += [Objection("reviewer", NAME, each) for each in faults]
        found.verdicts.append(Verdict(NAME, not faults, "", dict(classification.questions)))
    return found


def _read(opened: OpenRun, classification: Classification) -> list[Reading]:
    """Each part is stored as it arrives, since the next may have to wait."""

    def ask(prompt: str, files: dict[str, str]) -> Result:
        step = classification.classifier.step
        return opened.runner.run("classifier", step, prompt=prompt, files=files, read_only=True, blind=True)

    known = _known(opened)
    readings = []
    for reading in classification.readings(ask, known):
        if reading not in known:
            _keep(opened, classification.classifier, reading)
        readings.append(reading)
    return readings


def _known(opened: OpenRun) -> list[Reading]:
    """An answer holds for the whole run. A failure holds for its own proposal, which people decide on."""
    of_run = select(Proposal.id, col(Proposal.readings)).where(
        Proposal.run_id == Run.id, runs.same_work_as(opened.run)
    )
    known = []
    with opened.claim.engine.db.read() as session:
        for proposal_id, readings in session.exec(of_run):
            known += [each for each in readings if not each.failure or proposal_id == opened.run.proposal_id]
    return known


def _keep(opened: OpenRun, classifier: Classifier, reading: Reading) -> None:
    name = opened.runner.masked(str(classifier))
    with opened.saving() as session:
        proposal = session.get_one(Proposal, opened.run.proposal_id)
        proposal.readings = [*proposal.readings, reading]
        runs.record(session, opened.run, "proposal.classified", classifier=name, **asdict(reading))
    opened.proposal = proposal
