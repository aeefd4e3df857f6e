"""A report as a table, as Markdown and as JUnit XML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from xml.etree import ElementTree

from loopd.evals.report import Json
from loopd.text import inert, one_line, plural

_FIGURES = "passed", "95% interval", "errors", "tokens/trial", "difference"
HEADERS = "fixture", "check", "variant", *_FIGURES, "verdict"
_JUNIT = {"regressed": "failure", "unsound": "failure", "inconclusive": "error", "undecided": "skipped"}


def rows(report: Json) -> Iterator[list[str]]:
    """For each fixture: the trials as a whole, then each check. Last, all fixtures together."""
    fixtures = dict.fromkeys(result["fixture"] for result in report["results"])
    for fixture in fixtures:
        results = [result for result in report["results"] if result["fixture"] == fixture]
        checks: dict[str, list[list[str]]] = defaultdict(list)
        for result in results:
            for check in result["checks"]:
                checks[check["check"]].append(["", check["check"], result["variant"], *_figures(check), ""])
        label = next(iter(checks)) if len(checks) == 1 else "(all)"
        for result in results:
            verdict = result["verdict"].removeprefix("measured")
            yield [fixture, label, result["variant"], *_figures(result), verdict]
        if len(checks) > 1:
            yield from chain(*checks.values())
    for total in report["variants"] if len(fixtures) > 1 else ():
        yield ["(all)", "(all)", total["variant"], *_figures(total), ""]


def _figures(counts: Json) -> list[str]:
    trials, difference = counts["passed"] + counts["failed"], counts["difference"]
    tokens = counts.get("tokens", 0) // max(trials + counts.get("errors", 0), 1)
    return [
        f"{counts['passed']}/{trials}",
        f"{counts['low']:.0%}-{counts['high']:.0%}" if trials else "",
        str(counts.get("errors") or ""),
        f"{tokens:,}" if tokens else "",
        _compared(difference) if difference else "",
    ]


def _compared(difference: Json) -> str:
    judgement = "more than chance" if difference["significant"] else "may be chance"
    return f"{difference['change'] * 100:+.0f} points, {judgement} (p={difference['p']:.2g})"


def notes(report: Json) -> Iterator[str]:
    """What the table has no room for: reasons, a sample of each failure, and warnings."""
    for result in report["results"]:
        where, error = f"{result['fixture']}, {result['variant']}", result["error"]
        if result["verdict"] == "proved":
            continue
        if result["verdict"] != "measured":
            yield f"{where}: {result['why']}"
        for check in result["checks"]:
            if failure := check["failure"]:
                yield f"{where}, {check['check']}: {one_line(failure['why'])} (trial {failure['trial']})"
        if error and error["why"] not in result["why"]:
            yield f"{where}, error: {one_line(error['why'], 400)} (trial {error['trial']})"
    yield from (f"Warning: {warning}" for warning in report["warnings"])


def summary(report: Json) -> str:
    resumed = report["resumed"]["trials"]
    parts = [
        plural(report["trials"], "trial") + (f" ({resumed} from before it was cut short)" if resumed else ""),
        plural(report["errors"], "error"),
        plural(report["tokens"], "token"),
        *([f"${report['cost']:.2f}"] if report["cost"] else []),
    ]
    return f"{report['suite']}: {report['verdict']}. {', '.join(parts)}."


def markdown(report: Json) -> str:
    table = [HEADERS, ["---"] * len(HEADERS), *([_escaped(cell) for cell in row] for row in rows(report))]
    lines = [f"| {' | '.join(row)} |" for row in table]
    listed = [f"- {_escaped(note)}" for note in notes(report)]
    return "\n".join([f"### {_escaped(summary(report))}", "", *lines, "", *listed]) + "\n"


def _escaped(text: str) -> str:
    """A zero-width space keeps GitHub from making a mention or a link of it."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&#$!]", r"\\\g<0>", one_line(text, 600))
    return re.sub(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)", "\u200b", escaped)


def junit(report: Json) -> str:
    """One test case for each result. As with the exit code, a low rate fails only under the gate."""
    kinds = [_JUNIT.get(result["verdict"]) for result in report["results"]]
    suite = ElementTree.Element("testsuite", name=_xml(report["suite"]), tests=str(len(kinds)))
    for total, counted in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
        suite.set(total, str(kinds.count(counted)))
    for result, kind in zip(report["results"], kinds, strict=True):
        names = {"classname": _xml(f"{report['suite']}.{result['variant']}"), "name": _xml(result["fixture"])}
        case = ElementTree.SubElement(suite, "testcase", names)
        if kind:
            ElementTree.SubElement(case, kind, message=_xml(result["why"]))
        lines = [result["why"], *(f"{check['check']}: {_figures(check)[0]}" for check in result["checks"])]
        ElementTree.SubElement(case, "system-out").text = _xml("\n".join(lines))
    return f"<testsuites>{ElementTree.tostring(suite, 'unicode')}</testsuites>\n"


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", inert(text))
