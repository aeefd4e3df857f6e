import json
from pathlib import Path

from loopd.config.policy import built_in
from loopd.policy.guard import answer


def cases(verdict):
    lines = Path(__file__).with_name(f"{verdict}.txt").read_text().splitlines()[1:]
    return [line.replace("⏎", "\n") for line in lines]


def event(command, cwd="/workspace"):
    return json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(cwd)})


def ask(command, policy=None, workspace="/workspace", cwd=None):
    return answer(event(command, cwd or workspace).encode(), policy or built_in(), workspace)
