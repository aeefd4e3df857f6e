"""A month with the starter loops, as a team would live it. Run: python -m benchmarks.month [--seed N]

It exits 1 if a goal is missed.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.month import story, table
from benchmarks.month.judge import verdict


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.month", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for loopd's state and log")
    options = parser.parse_args()
    if options.days < 1:
        parser.error("--days must be 1 or more.")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists. Name a new folder.")

    started = time.monotonic()
    with TemporaryDirectory() as scratch:
        record = story.live(
            Path(options.keep or scratch).resolve(), options.seed, options.days, _show_progress
        )
    figures = verdict.figures(record)
    print(f"Seed {options.seed}: {options.days} days in {time.monotonic() - started:.0f} s\n")
    print(*table.lines(record, figures), sep="\n")
    return 0 if all(each.is_met for each in figures) else 1


def _show_progress(view):
    if sys.stderr.isatty():
        print(f"{view.at:%a %d %b %H:%M}", end="\r", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
