"""One guard decision, before each of an agent's commands. Every import here is paid for each time."""

import gc
import json
import os
import re
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from loopd import shipped
from loopd.errors import LoopdError
from loopd.policy.guard.hook import MAX_PAYLOAD, decide

_SECTIONS = ("guard", "exceptions", "domains", "catalogue")
_TOP_KEY = r"""(?m)^[{"']*([\w-]+)["']? *:"""
_RULE_WITHOUT_SECTION = r"(?m)^(?: {1,2}|\S+ *\{)(?:command|patterns|message):"


def run(folder: Path) -> int:
    """The exit code: 0 allows and 2 denies. Agents read any other as leave to go on."""
    gc.freeze()  # Otherwise a tenth of the time goes to collecting the imported modules at exit.
    payload = b""
    with suppress(OSError, AttributeError):  # With no input to read, the decision is a denial.
        payload = sys.stdin.buffer.read(MAX_PAYLOAD + 1)
    denial = decide(payload, lambda: policy_text(folder))
    with suppress(ValueError, TypeError, RecursionError):
        if b'"toolCall"' in payload and "toolCall" in json.loads(payload):  # Antigravity requires a decision.
            print(json.dumps({"decision": "deny", "reason": denial} if denial else {"decision": "allow"}))
    if denial:
        print(denial, file=sys.stderr)
    return 2 if denial else 0


def policy_text(folder: Path) -> str:
    """Validating a policy takes far longer than a decision, so the result is kept until a file changes."""
    if not folder.is_dir():
        raise LoopdError(f"There is no folder {folder}. Run loopd guard install with a -C that exists.")
    team = _listed(folder)
    sources = [*sorted(shipped.POLICIES.iterdir()), shipped.PACKAGE / "config/guard_rule.py", *team]
    sources += [folder / "loopd.yaml"] if team else []
    stamp = repr([(str(path), _version(path)) for path in sources])
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = home / f"loopd/guard-{zlib.crc32(bytes(folder if team else shipped.POLICIES)):08x}.json"
    with suppress(OSError, ValueError):
        known, text = cache.read_text().split("\n")
        if known == stamp and text.endswith("}"):
            return text
    text = _built_in() if all(map(_is_shipped, team_files(folder))) else _validated(folder)
    with suppress(OSError):
        cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(f"{stamp}\n{text}")
        draft.replace(cache)
    return text


def team_files(folder: Path) -> list[Path]:
    """What policies/ holds, or nothing where a project keeps another tool's policies there."""
    paths = _listed(folder)
    return paths if (folder / "loopd.yaml").exists() or any(map(_may_be_ours, paths)) else []


def _listed(folder: Path) -> list[Path]:
    return sorted((folder / "policies").iterdir()) if (folder / "policies").is_dir() else []


def _may_be_ours(path: Path) -> bool:
    """A mistyped policy must be an error, not rules that are silently off, so any doubt is a yes."""
    from difflib import get_close_matches

    if path.is_dir():
        return any(map(_may_be_ours, filter(Path.is_file, path.glob("*.y*ml"))))
    if not re.search(r"(?i)\.y[aml]{2,3}\b", path.name) or path.name.startswith("."):
        return False
    text = path.read_text("utf-8-sig", errors="replace")
    keys = re.findall(_TOP_KEY, text)
    is_near = any(get_close_matches(key.lower(), _SECTIONS, cutoff=0.75) for key in keys)
    return is_near or not keys or bool(re.search(_RULE_WITHOUT_SECTION, text))


def _version(path: Path) -> tuple[int, ...]:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return ()


def _is_shipped(path: Path) -> bool:
    """In loopd's own checkout, policies/ is the built-in policy."""
    twin = shipped.POLICIES / path.name
    return twin.is_file() and path.is_file() and twin.read_bytes() == path.read_bytes()


def _validated(folder: Path) -> str:
    from loopd.config.folder import load_policy

    return load_policy(folder).model_dump_json(include={"guard", "exceptions"}, exclude_unset=True)


def _built_in() -> str:
    from loopd.config import yaml

    return json.dumps(yaml.parse((shipped.POLICIES / "guard.yaml").read_bytes(), "guard.yaml").data)
