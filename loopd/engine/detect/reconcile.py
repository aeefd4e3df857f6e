"""Bringing a loop's findings into line with what its detector reported."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state import findings, pulls, runs
from loopd.store import audit
from loopd.store.tables import Finding
from loopd.text import inert, one_line


@dataclass
class News:
    """What one tick changed."""

    opened: list[Finding] = field(default_factory=list)
    revised: list[Finding] = field(default_factory=list)
    closed: list[Finding] = field(default_factory=list)

    def by_event(self) -> dict[str, list[Finding]]:
        """Without the events that nothing had."""
        events = {"opened": self.opened, "revised": self.revised, "closed": self.closed}
        return {event: changed for event, changed in events.items() if changed}


@dataclass
class Reconciler:
    session: Session
    config: Config
    loop: str
    only: str = ""
    """The key of the one finding that may change, if the rest are to stay as they are."""
    news: News = field(default_factory=News)

    def take(self, repo: str, detection: Detection) -> None:
        """Take in one repository's detection, which succeeded."""
        reported: dict[str, Found] = {}
        for found in detection.found:
            if self.only in ("", inert(found.key)):
                reported.setdefault(inert(found.key), found)
        known = self._known(repo, reported)
        for key, found in reported.items():
            if key in known:
                self._update(known[key], found)
            else:
                self._open(Finding(loop=self.loop, repo=repo, key=key), found)
        for key, finding in known.items():
            if key not in reported and not detection.is_unsure_of(key):
                self._close(finding)

    def close_outside(self, repos: list[str]) -> None:
        """Close the findings of repositories that the loop no longer names."""
        elsewhere = findings.open_in(self.loop).where(col(Finding.repo).not_in(repos))
        for finding in self.session.exec(elsewhere).all():
            self._close(finding)

    def record(self) -> None:
        for event, changed in self.news.by_event().items():
            for repo in dict.fromkeys(each.repo for each in changed):
                keys = [each.key for each in changed if each.repo == repo]
                audit.record(self.session, f"findings.{event}", loop=self.loop, repo=repo, keys=keys)

    def _known(self, repo: str, keys: Collection[str]) -> dict[str, Finding]:
        """Every open finding that ticks may change, and the closed ones that have one of `keys`."""
        here = select(Finding).where(Finding.loop == self.loop, Finding.repo == repo, ~col(Finding.by_hand))
        if self.only:
            here = here.where(Finding.key == self.only)
        known = {each.key: each for each in self.session.exec(here.where(Finding.state == "open"))}
        if others := set(keys) - known.keys():
            for finding in self.session.exec(here.where(col(Finding.key).in_(others))):
                known[finding.key] = finding
        return known

    def _open(self, finding: Finding, found: Found) -> None:
        describe(finding, found)
        self.session.add(finding)
        self.news.opened.append(finding)

    def _update(self, finding: Finding, found: Found) -> None:
        if finding.state == "closed":
            # The cooldown is for a detector that flaps, and not for a person who asks again.
            findings.reopen(finding, 0 if found.asked_by else self.config.loop(self.loop).limits.cooldown)
            pulls.keep_open(self.session, finding.id)
            self.news.opened.append(finding)
        elif finding.revision != inert(found.revision):
            self._cancel_run(finding, "Its finding has a new revision.")
            findings.want_a_run(finding)
            self.news.revised.append(finding)
        describe(finding, found)

    def _close(self, finding: Finding) -> None:
        findings.close(finding)
        self.news.closed.append(finding)
        self._cancel_run(finding, "Its finding has closed.")
        if finding.last_run and not finding.by_hand and self.config.loop(self.loop).detect:
            pulls.close_soon(self.session, finding.id, "What this was for is no longer reported.")

    def _cancel_run(self, finding: Finding, detail: str) -> None:
        run = runs.live_run(self.session, finding)
        # Once its effect has begun, a run must find out how that went. It may be what closed the finding.
        if run and not run.intent:
            runs.cancel(self.session, self.config, run, detail)


def describe(finding: Finding, found: Found) -> None:
    finding.title = one_line(found.title or found.key)
    finding.revision = inert(found.revision)
    finding.data = found.fields
    if found.asked_by and finding.wanted:
        finding.asked_by = sorted({*finding.asked_by, found.asked_by})
