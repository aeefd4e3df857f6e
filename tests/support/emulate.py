"""Vercel's `emulate`, on loopback: a Slack or a GitHub that someone else wrote.

with emulator("github", {"users": [{"login": "team"}]}, tokens={...}) as url:
    ...
"""

import json
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import TOOLS, need
from tests.support.servers import free_port
from tests.support.slow import only_if_slow
from tests.support.team import eventually

NODE = TOOLS / "emulate/node/bin/node"
PROGRAM = TOOLS / "emulate/node_modules/emulate/dist/index.js"


@contextmanager
def emulator(service, seed, **top_level):
    """Gives its address. `seed` is the service's part of the seed file, and `top_level` the rest."""
    only_if_slow("emulate")
    need(NODE.exists() and PROGRAM.exists(), "emulate")
    port = free_port()
    command = [NODE, PROGRAM, "start", "--service", service, "--seed", "seed.json"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--base-url", f"http://127.0.0.1:{port}"]
    with tempfile.TemporaryDirectory(prefix="emulate-") as home:
        Path(home, "seed.json").write_text(json.dumps({service: seed, **top_level}))
        with subprocess.Popen(command, cwd=home, env={"HOME": home}, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: _listens(port) or process.poll() is not None)
                assert process.poll() is None, "emulate did not start."
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
