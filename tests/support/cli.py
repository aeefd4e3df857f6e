"""The real command line, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.needs import DOCKER_HOST

LOOPD = str(Path(sys.executable).with_name("loopd"))


def clean_env(**extra):
    """No key, token or model variable of the machine's reaches loopd."""
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DOCKER_HOST": DOCKER_HOST, **extra}


def loopd(*args, cwd=None, stdin=None, env=None, timeout=120):
    done = subprocess.run(
        [LOOPD, *map(str, args)],
        cwd=cwd,
        input=stdin or "",
        env=clean_env(**(env or {})),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
