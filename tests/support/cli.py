"""The real command line: in the test's own process, or in one of its own."""

import gc
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa
from click.testing import CliRunner

from loopd.__main__ import main
from tests.support import slow
from tests.support.needs import DOCKER_HOST

LOOPD = str(Path(sys.executable).with_name("loopd"))


def clean_env(**extra):
    """No key, token or model variable of the machine's reaches loopd."""
    places = {"PATH": os.environ["PATH"], "TMPDIR": tempfile.gettempdir(), "DOCKER_HOST": DOCKER_HOST}
    return {**places, "LANG": "C.UTF-8", **extra}


def loopd(*args, cwd=None, stdin=None, env=None, timeout=120, process=False):
    """Run a command. A new process costs a second of imports, so quick tests must ask for one.

    Slow tests get one, unless they use `clock` or the stand-in agent, which reach no other process.
    """
    command = [LOOPD, *map(str, args)]
    env = clean_env(**(env or {}))
    if process or not _stays_here():
        done = subprocess.run(
            command, cwd=cwd, input=stdin or "", env=env, capture_output=True, text=True, timeout=timeout
        )
    else:
        done = _run_here(command, cwd or ".", stdin or "", env)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def _stays_here():
    if slow.running is None:
        return False
    has_clock = "clock" in slow.running.fixturenames
    return slow.takes_shortcuts() or has_clock or "StandInAgent" in slow.names_used(slow.running)


def _run_here(command, cwd, stdin, env):
    code = 0
    with _as_a_new_process(command, cwd, env), CliRunner().isolation(stdin) as (stdout, stderr, _):
        try:
            main()
        except SystemExit as stop:
            code = int(stop.code or 0)
        sys.stdout.flush()
        sys.stderr.flush()
        return subprocess.CompletedProcess(command, code, _text(stdout), _text(stderr))


def _text(stream):
    return stream.getvalue().decode().replace("\r\n", "\n")


@contextmanager
def _as_a_new_process(command, cwd, env):
    """Gives the command what a process starts with, and undoes what would end with one."""
    log = logging.getLogger("loopd")
    with ExitStack() as stack:
        stack.enter_context(chdir(cwd))
        stack.enter_context(patch.dict(os.environ, {name: str(env[name]) for name in env}, clear=True))
        stack.enter_context(patch.object(sys, "argv", command))
        stack.enter_context(patch.object(gc, "freeze", lambda: None))
        stack.enter_context(patch.object(logging.root, "handlers", []))
        stack.callback(log.setLevel, log.level)
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))

        def create_engine(*args, real=sa.create_engine, **options):
            engine = real(*args, **options)
            stack.callback(engine.dispose)
            return engine

        stack.enter_context(patch.object(sa, "create_engine", create_engine))
        yield
