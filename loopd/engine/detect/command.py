"""`detect.run` and `detect.check`."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from loopd.config.step import Step
from loopd.engine.detect.detection import MAX_FINDINGS, Detection, Found
from loopd.engine.step_runner import Bench
from loopd.errors import LoopdError
from loopd.text import REDACTED, clip, one_line, redact

MAX_KEY = 500
MAX_LINE = 60_000
MAX_DEPTH = 100
_CANNOT_RUN = (126, 127)
# NaN, and numbers too large for a float, stay text: written out again they would not be JSON.
_JSON = json.JSONDecoder(
    parse_constant=str, parse_float=lambda text: float(text) if math.isfinite(float(text)) else text
)


def run(bench: Bench) -> Detection:
    detect = bench.loop.detect
    assert detect and detect.run
    bench.space.checkout(bench.space.base)
    done = bench.on_host("detect", detect.run, detect.env, {})
    if done.timed_out or done.truncated or done.exit_code:
        raise LoopdError(f"detect.run {bench.describe(done, detect.env)}")
    return parse(redact(done.stdout.decode("utf-8-sig", errors="replace"), detect.env), bench.masked)


def check(bench: Bench) -> Detection:
    assert bench.loop.detect and bench.loop.detect.check
    command = bench.loop.detect.check
    bench.checkout(bench.space.base)
    result = bench.step("detect", Step(run=command))
    output = clip(bench.masked(result.stdout + result.stderr), 8000).strip()
    if result.outcome != "done" or result.exit_code in _CANNOT_RUN:
        raise LoopdError(f"detect.check gave no answer: {result.detail or output}")
    title = f"`{one_line(command, 80)}` fails"
    found = [Found("check", title, data={"command": command, "output": output})]
    return Detection(found if result.exit_code else [])


def parse(output: str, mask: Callable[[str], str]) -> Detection:
    detection = Detection()
    lines = output.split("\n", 4 * MAX_FINDINGS)
    if sum(1 for line in lines if line.strip()) > MAX_FINDINGS or "\n" in lines[-1]:
        raise LoopdError(f"detect.run printed over {MAX_FINDINGS:,} findings. Narrow it, or group them.")
    rows, texts = [], list[str]()
    for number, line in enumerate(lines, 1):
        try:
            rows.append(_fields(line.strip()))
            texts += _texts(rows[-1])
        except (ValueError, RecursionError) as error:
            fix = 'Print one finding a line: {"key": "..."}, or the key alone.'
            raise LoopdError(f"detect.run, line {number}: {error}. {fix}") from None
    # Masking each value takes fifty times as long as looking at all of them once.
    together = "\n".join(texts)
    for fields in rows if mask(together) == together else _masked(rows, mask):
        if fields and fields.get("state") == "unknown":
            detection.unknown.add(fields["key"])
        elif fields:
            title, revision = (str(fields.get(name) or "") for name in ("title", "revision"))
            detection.found.append(Found(fields["key"], title, revision, fields))
    if detection.unknown:
        detection.inconclusive = f"The detector could not tell for {len(detection.unknown):,} of its keys."
    return detection


def _fields(line: str) -> dict[str, Any] | None:
    if not line:
        return None
    if line in ("[", "]") or line.startswith(("[{", '["', "[]", "[ {")):
        raise ValueError("this is a JSON list (`jq -c '.[]'` unpacks one)")
    fields = _JSON.decode(line) if line.startswith("{") else {"key": line}
    key = fields.get("key")
    if isinstance(key, bool) or not isinstance(key, str | int) or not str(key).strip():
        raise ValueError("it has no key")
    if len(str(key)) > MAX_KEY or len(json.dumps(fields)) > MAX_LINE:
        raise ValueError(f"a key may have {MAX_KEY} characters, and a finding {MAX_LINE:,}")
    return fields | {"key": str(key)}


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    """A scanner quotes what it finds, and a finding goes to Slack, the pages and the model."""
    if isinstance(value, dict):
        fields = {mask(name): _masked(each, mask) for name, each in value.items()}
        secret = [name for name, pair in _pairs(fields) if mask(pair) != pair]
        return fields | dict.fromkeys(secret, REDACTED)
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    return mask(value) if isinstance(value, str) else value


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from (pair for _, pair in _pairs(value))
        yield from _texts([*value, *value.values()], depth)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, depth + 1)


def _pairs(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Sometimes only a field's name, such as `password`, marks its value as a secret."""
    texts = ((name, each) for name, each in fields.items() if isinstance(each, str) and name != "key")
    return ((name, f'"{name}": "{each}"') for name, each in texts)
