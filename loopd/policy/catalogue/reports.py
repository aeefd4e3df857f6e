"""Reading what a `run` entry's command prints. What cannot be read is never taken for a pass."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, normpath
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from loopd.config.severity import Severity

if TYPE_CHECKING:
    from loopd.policy.catalogue import sarif

WHOLE_TREE = "."
"""The path of a complaint that names no file of the repository."""

_LOCATED = re.compile(r"(?m)^(?:\./)?([^:\n]{1,500}):(\d{1,9})\b(?::\d+)?:?(.*)")
_OBJECT = re.compile(r'\s*(?=\{\s*(?:"|\Z))')
_FIRST_OBJECT = re.compile(r'(?m)^[ \t]*(?=\{\s*(?:"|\Z))')
_OTHER_FORMAT = re.compile(r'\s*(?:\[\s*[{"]|<[?\w])')
_ALL_IS_WELL = re.compile(r"(?i)(?:.*\b(?:no|0|ok|passed|success|clean)\b.*|\[\])?")
_FIX = "Have it print SARIF or path:line: lines, and send the rest to standard error."


class Complaint(NamedTuple):
    path: str
    first: int
    last: int
    """Line numbers, or 0 if it is about the whole file."""
    text: str
    scanner_rule: str = ""
    severity: Severity | None = None


@dataclass
class Report:
    complaints: list[Complaint] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Files that the scanner says it could not read."""
    fault: str = ""
    """Why there may be more to complain of than this."""
    last_words: str | None = None
    """Of a command that objects without naming a file."""

    @cached_property
    def by_path(self) -> dict[str, list[Complaint]]:
        found = defaultdict(list)
        for each in self.complaints:
            found[each.path].append(each)
        return found


@dataclass
class _Files:
    paths: Collection[str]

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            found[basename(path)].append(path)
        return found

    def locate(self, printed: str) -> str | None:
        """The file that a command means. It may start from the sandbox's root, or from a subfolder."""
        printed = normpath(printed.strip())
        if printed in self.paths:
            return printed
        namesakes = self.by_name.get(basename(printed), [])
        if printed.startswith("/"):
            return max((path for path in namesakes if printed.endswith(f"/{path}")), key=len, default=None)
        unlisted = printed if re.fullmatch(r"\w[\w./@-]*\.[A-Za-z]\w*", printed) else None
        return next((path for path in namesakes if path.endswith(f"/{printed}")), unlisted)


def read(stdout: str, exit_code: int | None, paths: Collection[str]) -> Report:
    """Only standard output counts: a crash names files and lines on standard error."""
    files = _Files(paths)
    stdout = stdout.removeprefix("\ufeff")
    start = _FIRST_OBJECT.search(stdout)
    lines = list(_located_lines(stdout[: start.start()] if start else stdout, files))
    # After such lines, a brace is more likely to be quoted code.
    if start and not (lines and '"runs"' not in stdout):
        report = _read_sarif(stdout, start.end(), files)
        report.complaints += lines
        if exit_code and not (report.complaints or report.fault):
            report.fault = f"The command exited {exit_code}, yet its SARIF has no result."
        return report
    if exit_code not in (0, 1):
        return Report(fault=f"The command exited {exit_code}, not 0 or 1.")
    if lines:
        return Report(list(_located_lines(stdout, files)))
    if _OTHER_FORMAT.match(stdout) or (exit_code == 0 and not _says_all_is_well(stdout, files)):
        return Report(fault=f"loopd cannot read what the command printed. {_FIX}")
    return Report()


def _says_all_is_well(stdout: str, files: _Files) -> bool:
    """Nothing, or one short line such as "All checks passed!" that names no file."""
    said = stdout.strip()
    if len(said) > 200 or not _ALL_IS_WELL.fullmatch(said):
        return False
    return not any(basename(word) in files.by_name for word in re.findall(r"[\w./-]*\w", said))


def _located_lines(text: str, files: _Files) -> Iterator[Complaint]:
    for printed, number, said in _LOCATED.findall(text):
        if path := files.locate(printed):
            yield Complaint(path, int(number), int(number), said)


def _read_sarif(text: str, at: int, files: _Files) -> Report:
    """One log or several, as when `xargs` starts a scanner more than once."""
    from loopd.policy.catalogue.sarif import Log

    report = Report()
    try:
        while start := _OBJECT.match(text, at) or _FIRST_OBJECT.search(text, at):
            document, at = json.JSONDecoder().raw_decode(text, start.end())
            for run in Log.model_validate(document).runs:
                _take_run(report, run, files)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        report.fault = f"The command printed JSON that is not SARIF ({where}: {first['msg']}). {_FIX}"
    except (ValueError, RecursionError) as error:
        report.fault = f"The command printed JSON that cannot be read ({error}). {_FIX}"
    else:
        report.complaints += _located_lines(text[at:], files)
    return report


def _take_run(report: Report, run: "sarif.Run", files: _Files) -> None:
    for result in run.results:
        if not result.is_fault:
            continue
        rule = run.rule_of(result)
        text = result.text or (rule.short_description.text if rule.short_description else "")
        printed = run.path_of(result)
        path = files.locate(printed) or WHOLE_TREE
        first = max(result.place.region.start_line, 0)
        last = max(result.place.region.end_line, first)
        if path not in files.paths:
            # No glob or changed line may excuse a result whose file is not known.
            text = f"{printed}: {text}" if printed else text
            path = WHOLE_TREE
            first = last = 0
        report.complaints.append(Complaint(path, first, last, text, rule.id, run.severity_of(result)))
    if not run.succeeded:
        report.fault = "The scanner says that it did not finish."
    for error in run.errors:
        if unread := files.locate(run.path_of(error)):
            report.unread.append(unread)
        else:
            report.fault = f"The scanner reports an error: {error.text}"
