"""Accuracy of the built-in pii, auth and payments domains on labelled public commits.

    python -m benchmarks.domains CLONES LABELS.tsv... [--errors]

CLONES holds a full clone of each repository at OWNER/NAME. Each label file is scored by itself.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

from loopd.config.policy import built_in
from loopd.git.command import Git
from loopd.git.diff import changes
from loopd.policy.domains.detect import detect

SENSITIVE = {"pii", "auth", "payments"}


def labelled(file: Path) -> list[dict[str, str]]:
    lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [row for row in rows if row["label"] != "unsure"]


def score(clones: Path, file: Path, show_errors: bool) -> None:
    counts: Counter[str] = Counter()
    seconds = 0.0
    for row in labelled(file):
        changed = changes(Git(clones / row["repo"]), f"{row['commit']}^", row["commit"])
        started = time.perf_counter()
        hits = [hit for hit in detect(changed, built_in()) if hit.domain in SENSITIVE]
        seconds += time.perf_counter() - started
        sensitive = row["label"] != "none"
        counts["sensitive" if sensitive else "harmless"] += 1
        counts["caught" if sensitive else "flagged"] += bool(hits)
        counts["named"] += any(hit.domain == row["label"] for hit in hits)
        if show_errors and sensitive != bool(hits):
            verdict = f"flagged ({hits[0].path}: {hits[0].reason})" if hits else "missed"
            print(f"  {row['repo']} {row['commit'][:9]} {row['why']}: {verdict}")
    print(file)
    for title, part, whole in [
        ("sensitive, caught", "caught", "sensitive"),
        ("sensitive, caught with the labelled domain", "named", "sensitive"),
        ("harmless, flagged", "flagged", "harmless"),
    ]:
        print(f"  {title}: {counts[part]} of {counts[whole]} ({counts[part] / max(counts[whole], 1):.1%})")
    print(
        f"  {1000 * seconds / max(counts['sensitive'] + counts['harmless'], 1):.1f} ms a commit, without git"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--errors", action="store_true", help="list each miss and each false alarm")
    arguments = parser.parse_args()
    for file in arguments.labels:
        score(arguments.clones, file, arguments.errors)


if __name__ == "__main__":
    main()
