"""Bringing a loop's findings into line with what its detector reported."""

from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state import findings, pulls, runs
from loopd.engine.state.findings import Event, Settlement
from loopd.store import audit, facts
from loopd.store.tables import Finding
from loopd.text import inert, one_line


@dataclass
class News:
    """What one tick changed."""

    opened: list[Finding] = field(default_factory=list)
    revised: list[Finding] = field(default_factory=list)
    removed: list[Finding] = field(default_factory=list)
    closed: list[Finding] = field(default_factory=list)

    def by_event(self) -> dict[Event, list[Finding]]:
        """Without the events that nothing had."""
        events: dict[Event, list[Finding]] = {
            "opened": self.opened,
            "revised": self.revised,
            "removed": self.removed,
            "closed": self.closed,
        }
        return {event: changed for event, changed in events.items() if changed}


@dataclass
class Reconciler:
    session: Session
    config: Config
    loop: str
    only: str = ""
    """The key of the one finding that may change, if the rest are to stay as they are."""
    news: News = field(default_factory=News)
    rated: list[Finding] = field(default_factory=list)
    """Those whose severity or rule changed. It is no news, but it moves a deadline."""

    def take(self, repo: str, detection: Detection) -> None:
        """Take in one repository's detection, which succeeded."""
        reported: dict[str, Found] = {}
        for found in detection.found:
            if self.only in ("", inert(found.key)):
                reported.setdefault(inert(found.key), found)
        known = self._known(repo, reported, detection.reports_once)
        for key, finding in known.items():
            finding.is_secret |= detection.is_secret(key)
            if key not in reported:
                self._miss(finding, detection)
        for key, found in reported.items():
            if key not in known:
                is_secret = detection.is_secret(key)
                self._open(Finding(loop=self.loop, repo=repo, key=key, is_secret=is_secret), found)
                continue
            self._update(known[key], found)
            if known[key].resolution == "dismissed":
                detection.count(found.rule, "dismissed")
        # What this tick passed over, the next must read again.
        if not self.only:
            for name, value in detection.remember.items():
                facts.put(self.session, name, value)

    def close_outside(self, repos: list[str]) -> None:
        """Close the findings of repositories that the loop no longer names."""
        elsewhere = findings.open_in(self.loop).where(col(Finding.repo).not_in(repos))
        for finding in self.session.exec(elsewhere).all():
            self._close(finding, Settlement("dropped", reason="The loop no longer names its repository."))

    def record(self) -> None:
        findings.record(self.session, "rated", self.rated)
        for event, changed in self.news.by_event().items():
            findings.record(self.session, event, changed)

    def _known(self, repo: str, reported: dict[str, Found], reports_once: bool) -> dict[str, Finding]:
        """Of those that ticks may change: each that may still be there, and the others that are reported."""
        here = select(Finding).where(Finding.loop == self.loop, Finding.repo == repo, ~col(Finding.by_hand))
        if self.only:
            here = here.where(Finding.key == self.only)
        may_be_there = (col(Finding.state) == "open") | col(Finding.resolution).in_(["dismissed", "excepted"])
        # What is not reported twice, such as a secret that only history holds, must be taken up again here.
        is_dropped = col(Finding.resolution) == "dropped"
        may_be_there |= is_dropped if reports_once else is_dropped & col(Finding.is_secret)
        known = {each.key: each for each in self.session.exec(here.where(may_be_there))}
        if others := reported.keys() - known.keys():
            for finding in self.session.exec(here.where(col(Finding.key).in_(others))):
                known[finding.key] = finding
        for key, found in reported.items():
            if key not in known and found.former_key in known and found.former_key not in reported:
                known[key] = known.pop(found.former_key)
                known[key].key = key
                audit.record(
                    self.session, "findings.renamed", loop=self.loop, repo=repo, key=found.former_key, to=key
                )
        return known

    def _open(self, finding: Finding, found: Found) -> None:
        describe(finding, found)
        findings.want_a_run(finding)
        self.session.add(finding)
        self.news.opened.append(finding)

    def _update(self, finding: Finding, found: Found) -> None:
        is_revised = finding.revision != inert(found.revision)
        is_back = finding.is_gone and not found.is_gone
        is_removed = found.is_gone and not finding.is_gone
        if (finding.severity, finding.rule) != (found.severity, found.rule):
            self.rated.append(finding)
        finding.is_gone = found.is_gone
        if finding.resolution == "dismissed":
            # A dismissal covers one opening and revision. A secret is the same whenever it shows.
            if is_revised or (is_back and not finding.is_secret):
                self._reopen(finding, found.asked_by)
        elif finding.state == "closed":
            self._reopen(finding, found.asked_by)
        elif is_removed:
            self._note_removal(finding)
        elif is_revised or is_back:
            findings.want_a_run(finding)
            self._cancel_run(finding, "Its finding has a new revision.")
            self.news.revised.append(finding)
        describe(finding, found)

    def _reopen(self, finding: Finding, asked_by: str = "") -> None:
        # The cooldown is for a detector that flaps, and not for a person who asks again.
        findings.reopen(finding, 0 if asked_by else self.config.loop(self.loop).limits.cooldown)
        pulls.keep_open(self.session, finding.id)
        self.news.opened.append(finding)

    def _miss(self, finding: Finding, detection: Detection) -> None:
        """It was not reported. That means fixed only if the detector looked, and it is no secret."""
        if detection.reports_once and finding.resolution == "dropped":
            self._reopen(finding)
        how = detection.why_missing(finding.key)
        is_absent = how.resolution == "fixed"
        if is_absent and detection.is_unsure_of(finding.key):
            return
        if finding.resolution == "dismissed":
            finding.is_gone |= is_absent
        elif is_absent and finding.is_secret:
            self._keep_unrotated(finding)
            detection.unrotated += 1
            detection.count(finding.rule, "violations", "unrotated")
        elif (finding.resolution, finding.until) != (how.resolution, how.until):
            self._close(finding, how)

    def _keep_unrotated(self, finding: Finding) -> None:
        was_there = not finding.is_gone
        finding.is_gone = True
        if finding.state == "closed":
            self._reopen(finding)
        elif was_there:
            self._note_removal(finding)

    def _note_removal(self, finding: Finding) -> None:
        finding.wanted = False
        self.news.removed.append(finding)
        self._stop_work(finding, "Its secret is no longer in the files.")

    def _close(self, finding: Finding, how: Settlement) -> None:
        findings.close(finding, how)
        self.news.closed.append(finding)
        self._stop_work(finding, "Its finding has closed.")

    def _stop_work(self, finding: Finding, detail: str) -> None:
        self._cancel_run(finding, detail)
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
    finding.severity = found.severity
    finding.rule = found.rule
    finding.scanner_rule = found.scanner_rule
    finding.is_gone = found.is_gone
    fields = found.fields
    # Only the tick that first reads a secret's commit knows it.
    if finding.is_secret and finding.data.get("commit"):
        fields["commit"] = finding.data["commit"]
    finding.data = fields
    if found.asked_by and finding.wanted:
        finding.asked_by = sorted({*finding.asked_by, found.asked_by})
