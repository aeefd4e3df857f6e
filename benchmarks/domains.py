"""Accuracy of the built-in pii, auth and payments domains on labelled public commits.

    python -m benchmarks.domains CLONES LABELS.tsv [--errors]

CLONES holds a full clone of each repository at OWNER/NAME.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from loopd.config.policy import built_in
from loopd.git.command import Git
from loopd.git.diff import changes
from loopd.policy.domains.detect import Hit, detect

SENSITIVE = {"pii", "auth", "payments"}


class Commit(NamedTuple):
    repo: str
    commit: str
    stratum: str
    label: str
    """A domain, or none."""
    why: str


class Result(NamedTuple):
    commit: Commit
    hits: list[Hit]


def labelled(file: Path) -> list[Commit]:
    lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [Commit(**row) for row in rows if row["label"] != "unsure"]


def judge(clones: Path, commit: Commit) -> Result:
    changed = changes(Git(clones / commit.repo), f"{commit.commit}^", commit.commit)
    hits = detect(changed, built_in())
    return Result(commit, [hit for hit in hits if hit.domain in SENSITIVE])


def share(answers: list[bool]) -> str:
    return f"{sum(answers)} of {len(answers)} ({sum(answers) / max(len(answers), 1):.1%})"


def summary(results: list[Result]) -> str:
    caught = []
    named = []
    flagged = []
    for commit, hits in results:
        if commit.label == "none":
            flagged.append(bool(hits))
        else:
            caught.append(bool(hits))
            named.append(any(hit.domain == commit.label for hit in hits))
    return f"caught {share(caught)}, with the labelled domain {share(named)}; flagged {share(flagged)}"


def print_errors(results: list[Result]) -> None:
    for commit, hits in results:
        title = f"{commit.repo} {commit.commit[:9]} {commit.why}"
        if commit.label == "none" and hits:
            print(f"{title}: flagged ({hits[0].path}: {hits[0].reason})")
        elif commit.label != "none" and not hits:
            print(f"{title}: missed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--errors", action="store_true", help="list each miss and each false alarm")
    arguments = parser.parse_args()

    results = [judge(arguments.clones, commit) for commit in labelled(arguments.labels)]
    if arguments.errors:
        print_errors(results)
    groups = defaultdict(list)
    for result in results:
        groups[f"project {result.commit.repo}"].append(result)
        groups[f"stratum {result.commit.stratum}"].append(result)
    for name in sorted(groups):
        print(f"{name}: {summary(groups[name])}")
    print(f"all: {summary(results)}")


if __name__ == "__main__":
    main()
