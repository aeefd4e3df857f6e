import json

from loopd.doctor.examine import read
from loopd.doctor.files import Files
from tests.support.repo import write

RULES = "# Shop\n\nKeep the tea in stock.\nRun the tests first.\n"
OTHER = "Never serve coffee.\n"
GOOD = {"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "@./AGENTS.md\n"}


def problems(root, files, *agents):
    """Values that are not text or bytes are written as JSON."""
    write(root, {name: json.dumps(v) if isinstance(v, dict | list) else v for name, v in files.items()})
    return read(Files(root), agents).problems


def hooks(event="PreToolUse", matcher="Bash", section="hooks", **handler):
    return {
        section: {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "guard"} | handler]}]}
    }
