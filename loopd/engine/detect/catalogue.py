"""`detect.catalogue`: a scan of the whole repository."""

from collections import Counter

from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import Bench
from loopd.policy.catalogue import entries as catalogue
from loopd.steps.scan import asked_in_vain, scan_tree


def scan(bench: Bench) -> Detection:
    assert bench.loop.detect and bench.remote
    policy, commit = bench.config.policy, bench.space.base
    tags = bench.loop.detect.catalogue or []
    entries = catalogue.select(policy, tags)
    cache = bench.engine.state / "scans"
    result = scan_tree(bench.remote.git, commit, entries, policy, bench.rule_runner(commit), cache)
    found = [
        Found(each.key, f"{each.path}:{each.line}: {each.message}", data=each._asdict())
        for each in result.violations
    ]
    counts = Counter(each.rule for each in result.violations)
    rules = {
        name: {
            "files": result.examined.get(name, 0),
            "violations": counts[name],
            "inconclusive": result.inconclusive.get(name, ""),
            "controls": entries[name].control,
        }
        for name in sorted({*result.examined, *result.inconclusive})
    }
    unsure = [f"{name}: {cause}" for name, cause in result.broken.items()]
    unsure += [
        f"{name} examined no file."
        for name in asked_in_vain(result, tags, policy)
        if name not in result.broken
    ]
    excepted = [
        each.model_dump(mode="json") for each in policy.exceptions if each.live and each.rule in rules
    ]
    # A file that grew too large, or gained a NUL, may still hold what was found in it.
    unread = [f"{name}:{path}:" for path in result.skipped for name in rules if entries[name].covers(path)]
    evidence: dict[str, object] = {"files": result.files, "skipped": Counter(result.skipped.values())}
    return Detection(
        found,
        unknown_prefixes=(*(f"{name}:" for name in result.broken), *unread),
        inconclusive="\n".join(unsure),
        evidence=evidence | {"rules": rules, "exceptions": excepted},
    )
