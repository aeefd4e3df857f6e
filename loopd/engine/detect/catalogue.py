"""`detect.catalogue`: a scan of the whole repository."""

from collections import Counter

from loopd.config.policy import Policy
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.policy.catalogue.entries import Entries, select
from loopd.steps.scan import Scan, asked_in_vain, scan_tree


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect and runner.remote
    policy = runner.policy
    commit = runner.space.base
    tags = runner.loop.detect.catalogue or []
    entries = select(policy, tags)
    cache = runner.engine.state / "scans"
    scan = scan_tree(runner.remote.git, commit, entries, policy, runner.catalogue_runner(commit), cache)

    found = []
    for each in scan.violations:
        found.append(Found(each.key, f"{each.path}:{each.line}: {each.message}", data=each.fields()))
    return Detection(
        found,
        unknown_prefixes=_unknown_prefixes(scan, entries),
        inconclusive=_why_inconclusive(scan, tags, policy),
        evidence=_evidence(scan, entries, policy),
    )


def _rules_tried(scan: Scan) -> list[str]:
    return sorted({*scan.examined, *scan.inconclusive})


def _unknown_prefixes(scan: Scan, entries: Entries) -> tuple[str, ...]:
    prefixes = [f"{name}:" for name in scan.broken]
    # A file that grew too large, or gained a NUL, may still hold what was found in it.
    for name in _rules_tried(scan):
        prefixes += [f"{name}:{path}:" for path in scan.skipped if entries[name].covers(path)]
    return tuple(prefixes)


def _why_inconclusive(scan: Scan, tags: list[str], policy: Policy) -> str:
    causes = [f"{name}: {cause}" for name, cause in scan.broken.items()]
    for name in asked_in_vain(scan, tags, policy):
        if name not in scan.broken:
            causes.append(f"{name} examined no file.")
    return "\n".join(causes)


def _evidence(scan: Scan, entries: Entries, policy: Policy) -> dict[str, object]:
    violations = Counter(each.rule for each in scan.violations)
    rules = {}
    for name in _rules_tried(scan):
        rules[name] = {
            "files": scan.examined.get(name, 0),
            "violations": violations[name],
            "inconclusive": scan.inconclusive.get(name, ""),
            "controls": entries[name].control,
        }
    exceptions = [each for each in policy.exceptions if each.live and each.rule in rules]
    return {
        "files": scan.files,
        "skipped": Counter(scan.skipped.values()),
        "rules": rules,
        "exceptions": [each.model_dump(mode="json") for each in exceptions],
    }
