"""The domain `checks`: whether the checks still pass with the tests and settings that the base had."""

from dataclasses import dataclass, replace
from functools import cached_property

from loopd.change import Change
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import checks, dependencies, own_commands
from loopd.engine.verify.outcome import Examination
from loopd.git import proposal as commits
from loopd.git.command import split
from loopd.policy.dependencies import is_manifest
from loopd.policy.domains import check_files
from loopd.results import CheckResult, Hit
from loopd.text import digest, one_line

DOMAIN = "checks"
MAX_PLACES = 20
"""For each file."""


@dataclass(frozen=True)
class BaseChecks:
    opened: OpenRun
    changes: list[Change]
    diff: str

    @property
    def names(self) -> list[str]:
        return ["the checks with the base's tests and settings"]

    def recall(self) -> Examination | None:
        if not self._put_back:
            return Examination(hits=self._edited_parts())
        results = self._results()
        is_whole = [each.command for each in results] == self.opened.loop.check_commands
        if is_whole and all(each.put_back == self._stamp for each in results if each.passed):
            return self._examination(results)
        return None

    def run(self) -> Examination:
        opened = self.opened
        assert opened.proposal
        commit = commits.put_back(opened.space, opened.proposal.commit, self._put_back)
        if any(each.on_old_dependencies for each in self._results()):
            opened.runner.checkout(commit)
            is_comparable = True
        else:
            put_back = {each.path for each in self._put_back}
            kept = [each for each in self.changes if each.path not in put_back]
            is_comparable = not dependencies.check_out(opened, commit, kept)
        results = []
        # Those that failed run too, since a later one may need what they make.
        for check in self._results():
            passed = is_comparable and checks.passed(checks.run_one(opened, check.command, self.diff))
            results.append(replace(check, put_back=self._stamp, needs_its_edits=check.passed and not passed))
        return self._examination(results)

    def _results(self) -> list[CheckResult]:
        assert self.opened.proposal
        return self.opened.proposal.checks

    def _examination(self, results: list[CheckResult]) -> Examination:
        hits = self._edited_parts()
        if failed := [each.command for each in results if each.needs_its_edits]:
            reason = f"`{one_line(failed[0], 80)}` fails with this file as the base had it"
            suspects = [each for each in self._put_back if not _is_new_test(each)]
            for change in suspects or self._put_back:
                hits += _hits(change, reason)
        return Examination(hits=hits, checks=results)

    def _edited_parts(self) -> list[Hit]:
        hits = []
        put_back = {each.path for each in self._put_back}
        for change in self._judged:
            if change.path not in put_back and (parts := check_files.edited_parts(change)):
                reason = f"it edits how the checks run: {one_line(', '.join(parts), 120)}"
                hits += _hits(change, reason)
        return hits

    @cached_property
    def _judged(self) -> list[Change]:
        if not self.opened.loop.check_commands:
            return []
        policies = self.opened.policies
        return [
            each for each in self.changes if not all(policy.excepts(DOMAIN, each.path) for policy in policies)
        ]

    @cached_property
    def _put_back(self) -> list[Change]:
        if not self._judged:
            return []
        run_by_checks = own_commands.run_by_checks(self.opened)
        run_by_setup = own_commands.run_by_setup(self.opened)
        files = []
        for change in self._judged:
            is_run = change.path in run_by_checks and not check_files.holds_dependencies(change)
            installs = change.path in run_by_setup and not is_manifest(change)
            if is_run or installs or check_files.is_test(change) or check_files.is_setting(change):
                files.append(change)
        # A repository's first tests weaken nothing, and many a runner fails where it finds none.
        if files and all(map(_is_new_test, files)) and not self._base_has_tests():
            return []
        return files

    @property
    def _stamp(self) -> str:
        return digest(repr([each.path for each in self._put_back]))

    def _base_has_tests(self) -> bool:
        space = self.opened.space
        paths = split(space.git.raw("ls-tree", "-rz", "--name-only", space.base_tree))
        return any(check_files.is_test(Change(path)) for path in paths)


def _is_new_test(change: Change) -> bool:
    return change.old is None and check_files.is_test(change)


def _hits(change: Change, reason: str) -> list[Hit]:
    """One where each run of changed lines starts."""
    hits = []
    for numbers, removed in (change.added, False), (change.removed, True):
        changed = set(numbers)
        starts = [number for number in numbers if number - 1 not in changed][:MAX_PLACES]
        hits += [Hit(DOMAIN, change.path, line, reason, removed, "checks") for line in starts]
    return hits or [Hit(DOMAIN, change.path, 0, reason, source="checks")]
