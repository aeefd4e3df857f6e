"""The auditor's report, as a reader sees it."""

import html
import re
from pathlib import Path


def text_of(file):
    body = Path(file).read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def report(team, *period):
    return text_of(team.json("audit", "report", "-o", team.root / "report.html", *period)["file"])
