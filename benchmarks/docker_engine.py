"""The Docker engine that .ci/steps/20-docker.sh sets up. CI stops it when it ends."""

import subprocess
from contextlib import contextmanager

from tests.support.needs import DOCKER_HOST, TOOLS
from tests.support.team import eventually

FOLDER = TOOLS / "docker"
NO_NETWORK = [
    "--iptables=false",
    "--ip6tables=false",
    "--bridge=none",
    "--ip-forward=false",
    "--ip-masq=false",
]


def is_up():
    return subprocess.run(["docker", "--host", DOCKER_HOST, "info"], capture_output=True).returncode == 0


@contextmanager
def running():
    """One that is already up is left so."""
    if is_up():
        yield
        return
    places = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec", "pidfile": "pid"}
    options = [f"--{option}={FOLDER / name}" for option, name in places.items()]
    command = ["dockerd", "--host", DOCKER_HOST, *options, *NO_NETWORK]
    with (FOLDER / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as engine:
        try:
            eventually(lambda: is_up() or engine.poll() is not None)
            assert engine.poll() is None, f"Docker did not start. See {log.name}."
            yield
        finally:
            engine.terminate()
