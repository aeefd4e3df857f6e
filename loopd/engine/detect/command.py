"""`detect.run`: a command that prints one finding a line."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from loopd.config import severity
from loopd.engine.detect.detection import MAX_FINDINGS, MAX_SIZE, Detection, Found
from loopd.engine.host_command import HostCommand
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.text import REDACTED, redact

MAX_KEY = 500
MAX_DEPTH = 100

Fields = dict[str, Any]
Mask = Callable[[str], str]


def detect(runner: StepRunner) -> Detection:
    how = runner.loop.detect
    assert how and how.run
    runner.space.checkout(runner.space.base)
    command = HostCommand(runner, "detect", how.run, how.env)
    finished = command.run()
    if finished.timed_out or finished.truncated or finished.exit_code:
        raise LoopdError(command.describe_failure(finished))
    printed = finished.stdout.decode("utf-8-sig", errors="replace")
    return parse(redact(printed, how.env), runner.masked)


def parse(printed: str, mask: Mask) -> Detection:
    rows = []
    texts: list[str] = []
    for number, line in _numbered_lines(printed):
        try:
            fields = _fields(line)
            texts += _texts(fields)
        except (ValueError, RecursionError) as error:
            fix = 'Print one finding a line: {"key": "..."}, or the key alone.'
            raise LoopdError(f"detect.run, line {number}: {error}. {fix}") from None
        rows.append(fields)
    # Masking each value takes fifty times as long as looking at all of them once.
    together = "\n".join(texts)
    if mask(together) != together:
        rows = _masked(rows, mask)

    detection = Detection()
    for fields in rows:
        if fields.get("state") == "unknown":
            detection.unknown.add(fields["key"])
        else:
            title = str(fields.get("title") or "")
            rated = severity.named(fields.get("severity")) or severity.UNRATED
            revision = str(fields.get("revision") or "")
            detection.found.append(Found(fields["key"], title, revision, fields, severity=rated))
    if detection.unknown:
        detection.inconclusive = f"The detector could not tell for {len(detection.unknown):,} of its keys."
    return detection


def _numbered_lines(printed: str) -> list[tuple[int, str]]:
    """The lines that are not blank."""
    lines = printed.split("\n", 4 * MAX_FINDINGS)
    numbered = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    if len(numbered) > MAX_FINDINGS or "\n" in lines[-1]:
        raise LoopdError(f"detect.run printed over {MAX_FINDINGS:,} findings. Narrow it, or group them.")
    return numbered


def _finite(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else text


# NaN, and numbers too large for a float, stay text: written out again they would not be JSON.
_JSON = json.JSONDecoder(parse_constant=str, parse_float=_finite)


def _fields(line: str) -> Fields:
    if line in ("[", "]") or line.startswith(("[{", '["', "[]", "[ {")):
        raise ValueError("this is a JSON list (`jq -c '.[]'` unpacks one)")
    fields: Fields = _JSON.decode(line) if line.startswith("{") else {"key": line}
    key = fields.get("key")
    if isinstance(key, bool) or not isinstance(key, str | int) or not str(key).strip():
        raise ValueError("it has no key")
    if len(str(key)) > MAX_KEY or len(json.dumps(fields)) > MAX_SIZE:
        raise ValueError(f"a key may have {MAX_KEY} characters, and a finding {MAX_SIZE:,}")
    return fields | {"key": str(key)}


def _masked(value: Any, mask: Mask) -> Any:
    """A scanner quotes what it finds, and a finding goes to Slack, the pages and the model."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {mask(name): _masked(each, mask) for name, each in value.items()}
    for name, pair in _pairs(fields).items():
        if mask(pair) != pair:
            fields[name] = REDACTED
    return fields


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    """Everything in a finding that could hold a secret."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _pairs(value).values()
        yield from _texts([*value, *value.values()], depth)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, depth + 1)


def _pairs(fields: Fields) -> dict[str, str]:
    """Sometimes only a field's name, such as `password`, marks its value as a secret."""
    pairs = {}
    for name, value in fields.items():
        if isinstance(value, str) and name != "key":
            pairs[name] = f'"{name}": "{value}"'
    return pairs
