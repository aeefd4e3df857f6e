"""`detect.issues`: the open issues that someone with write access labelled, as they read then."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from sqlmodel import select

from loopd.config.folder import Config
from loopd.engine.detect.detection import MAX_SIZE, Detection, Found
from loopd.engine.state import issues
from loopd.engine.state.jobs import Claim
from loopd.forges import hosting
from loopd.forges.markdown import code, visible
from loopd.forges.values import Issue, Issues, User
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.issue_tables import LabelledIssue
from loopd.text import digest, scrub


def detect(claim: Claim, config: Config, name: str, repo: str, label: str) -> Detection:
    """What it learns is stored with the tick, and so not by a dry run."""
    host = hosting.require(repo, config.settings)
    with claim.engine.db.read() as session:
        here = select(LabelledIssue).where(LabelledIssue.loop == name, LabelledIssue.repo == repo)
        known = {row.number: row for row in session.exec(here)}
    watermarks = {number: row.watermark for number, row in known.items() if row.state != "gone"}

    with claim.waiting_on_remote():
        listed = host.issues(label, watermarks)
        # One can slip between the pages of a list that changes, and losing it would close its pull request.
        if watermarks.keys() - listed.numbers:
            listed = host.issues(label, watermarks)
        reader = Reader(config, label, cache(host.can_write))
        said = {}
        for issue in listed.changed:
            new = LabelledIssue(loop=name, repo=repo, number=issue.number, watermark=listed.watermark)
            row = known.setdefault(issue.number, new)
            row.watermark = listed.watermark
            said[issue.number] = reader.take_in(row, issue)

    for number in watermarks.keys() - listed.numbers:
        known[number].state = "gone"
        claim.unsaved.append(known[number])
    for number, text in said.items():
        claim.unsaved.append(known[number])
        if text:
            claim.unsaved.append(issues.comment(known[number], text))
    return _detection(config, known, listed)


def _detection(config: Config, known: dict[int, LabelledIssue], listed: Issues) -> Detection:
    """A label that does not count starts nothing, and leaves alone what an earlier one started."""
    detection = Detection()
    for number in sorted(listed.numbers):
        if known[number].state == "accepted":
            detection.found.append(_found(config, known[number]))
        else:
            detection.unknown.add(str(number))
    return detection


def _found(config: Config, row: LabelledIssue) -> Found:
    data = {"number": row.number, "url": row.url, "text": row.text}
    asked_by = config.settings.person(forge=row.labeller)
    return Found(str(row.number), row.title, row.labelling or "", data, asked_by=asked_by)


@dataclass
class Reader:
    config: Config
    label: str
    can_write: Callable[[User], bool]

    def take_in(self, row: LabelledIssue, issue: Issue) -> str:
        """Bring the row up to date. Gives what is to be said on the issue, if anything is."""
        row.reads += 1
        row.url = issue.url
        labelling = issue.labelled.id if issue.labelled else ""
        if labelling != row.labelling:
            row.labelling = labelling
            refusal = self._why_not_trusted(issue) or self._freeze(row, issue)
            row.state = "refused" if refusal else "accepted"
            return refusal and f"I have not started on this. {refusal} {self._how_to_start}"
        # Its author, who may have no access, can close and reopen it at will.
        if row.state == "gone":
            row.state = "refused"
            return f"This has been closed since it was labelled. {self._how_to_start}"
        if row.state == "accepted" and _digest(issue) != row.digest and not row.told_of_edit:
            row.told_of_edit = True
            return f"This has been edited, and I keep to the text that was labelled. {self._how_to_start}"
        return ""

    @property
    def _how_to_start(self) -> str:
        return (
            "To have me work on it as it now reads, someone with write access must "
            f"remove the label {code(self.label)} and add it again."
        )

    def _why_not_trusted(self, issue: Issue) -> str:
        labelled = issue.labelled
        if labelled is None:
            return "I cannot tell who labelled it."
        if labelled.by.is_bot or not self.can_write(labelled.by):
            return "It was not labelled by a person with write access."
        if issue.edited > labelled.at:
            return "It may have been edited since it was labelled."
        return ""

    def _freeze(self, row: LabelledIssue, issue: Issue) -> str:
        """Says why the text cannot be used, if it cannot."""
        assert issue.labelled
        row.labeller = issue.labelled.by.login
        row.title = self._as_read(issue.title)
        row.text = self._as_read(issue.text)
        row.digest = _digest(issue)
        row.told_of_edit = False
        if _found(self.config, row).is_too_large:
            row.text = ""
            return f"It is over {MAX_SIZE:,} characters as JSON, and has to be shortened."
        return ""

    def _as_read(self, text: str) -> str:
        return mask_secrets(scrub(visible(text)), self.config.policy).strip()


def _digest(issue: Issue) -> str:
    return digest(f"{issue.title}\n{issue.text}")
