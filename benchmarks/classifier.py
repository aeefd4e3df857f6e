"""How many labelled changes a classifier catches and how many harmless ones it flags, beside the rules.

    python -m benchmarks.classifier FOLDER [CHANGES.jsonl] [--errors]

It asks the classifier that the loopd folder names, once for each change, and a real model charges for that.
Each line of CHANGES has a label (a domain, or none), a path, and the file's old and new text.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from loopd.change import Change
from loopd.classifier import alone
from loopd.config import folder
from loopd.errors import ConfigError, LoopdError
from loopd.git.command import Git
from loopd.git.diff import changes
from loopd.policy.domains.detect import detect

SHIPPED = Path(__file__).with_name("labelled-changes.jsonl")


class Case(NamedTuple):
    label: str
    path: str
    old: str | None
    new: str | None


class Judged(NamedTuple):
    case: Case
    rules: set[str]
    classifier: set[str]
    failure: str
    dollars: float


def as_changes(case: Case) -> list[Change]:
    """Through git, as a proposal's are."""
    with TemporaryDirectory() as root:
        git = Git(Path(root))
        git("init", "-q")
        file = Path(root, case.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        trees = []
        for text in (case.old, case.new):
            file.unlink(missing_ok=True)
            if text is not None:
                file.write_text(text)
            git("add", "-A", "--force")
            trees.append(git("write-tree").strip())
        return changes(git, trees[0], trees[1])


def judge(config: folder.Config, case: Case) -> Judged:
    changed = as_changes(case)
    found = alone.classify(config, alone.teams_classifier(config), changed)
    rules = {hit.domain for hit in detect(changed, config.policy)}
    return Judged(case, rules, {hit.domain for hit in found.hits}, found.failure, found.dollars)


def report(results: list[Judged]) -> None:
    print(f"{'':12}{'caught':>12}{'right domain':>14}{'harmless flagged':>18}")
    rows = {
        "rules": [(each.case.label, each.rules) for each in results],
        "classifier": [(each.case.label, each.classifier) for each in results],
        "either": [(each.case.label, each.rules | each.classifier) for each in results],
    }
    for name, pairs in rows.items():
        caught = [bool(found) for label, found in pairs if label != "none"]
        right = [label in found for label, found in pairs if label != "none"]
        flagged = [bool(found) for label, found in pairs if label == "none"]
        print(f"{name:12}{_share(caught):>12}{_share(right):>14}{_share(flagged):>18}")
    print(f"No answer: {_share([bool(each.failure) for each in results])}.")
    print(f"Cost: ${sum(each.dollars for each in results):.2f}.")


def _share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("changes", type=Path, nargs="?", default=SHIPPED)
    parser.add_argument("--errors", action="store_true", help="list what the classifier got wrong")
    arguments = parser.parse_args(argv)
    config = folder.load(arguments.folder.resolve())
    if config.blockers:
        raise ConfigError(*config.blockers)
    cases = [Case(**json.loads(line)) for line in arguments.changes.read_text().splitlines() if line]
    results = [judge(config, case) for case in cases]
    report(results)
    for each in results if arguments.errors else []:
        said = each.classifier or {"none"}
        if each.failure or each.case.label not in said:
            print(f"{each.case.path} is {each.case.label}: {each.failure or ', '.join(sorted(said))}")


if __name__ == "__main__":
    try:
        main()
    except LoopdError as error:
        raise SystemExit(str(error)) from None
