"""A container for each step."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

from docker import DockerClient
from docker.errors import APIError, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.types import LogConfig, Mount

from loopd import holder
from loopd.config.step import Sandbox
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox.docker_engine import FAILURES, TIMEOUT, connected
from loopd.sandbox.launch import MAX_PROCESSES, SEALED, TICK, Capture, Finished, Launch

LABEL = "loopd.holder"
_NOBODY = 65534

_left_behind: set[str] = set()
"""This process's containers that the engine was not there to remove. They may still be running."""


def require(sandbox: Sandbox) -> None:
    identity(sandbox, "sh")


def identity(sandbox: Sandbox, program: str) -> str | None:
    with connected() as client:
        try:
            return f"{client.images.get(sandbox.image).id} {program}"
        except ImageNotFound:
            raise LoopdError(
                f"Docker has no image named {sandbox.image}. Pull it, or build it from loopd's Dockerfile: "
                f"docker build -t {sandbox.image} - <Dockerfile"
            ) from None


def run(launch: Launch) -> Finished:
    _remove_orphans_once()
    launch.scratch.container.touch()
    name = f"loopd-{os.urandom(8).hex()}"
    with connected() as client, _user(client, launch) as (uid, gid):
        for earlier in _left_behind.copy():
            _remove(client, earlier)
        try:
            return _follow(client, _create(client, name, launch, uid, gid), launch)
        finally:
            _remove(client, name)


def remove_orphans() -> None:
    with connected() as client:
        for container in client.api.containers(all=True, filters={"label": LABEL}):
            if holder.is_dead(container["Labels"][LABEL]):
                _remove(client, container["Id"])


@cache
def _remove_orphans_once() -> None:
    """The sweep misses a container whose temporary folder went with the service that crashed."""
    remove_orphans()


def _remove(client: DockerClient, container: str) -> None:
    """A failure here must not cost a step its result, so the next step tries again."""
    try:
        with suppress(NotFound):
            client.api.remove_container(container, force=True, v=True)
        _left_behind.discard(container)
    except FAILURES:
        _left_behind.add(container)


@contextmanager
def _user(client: DockerClient, launch: Launch) -> Iterator[tuple[int, int]]:
    """loopd's own account, so that the files stay its own. Root lends them to nobody instead."""
    if "name=rootless" in (client.info().get("SecurityOptions") or []):
        # Such an engine shows its own account as root, and maps every other id to a stranger.
        yield 0, 0
        return
    if os.geteuid():
        yield os.geteuid(), os.getegid()
        return
    folders = [path for path in launch.places if path.exists()]
    try:
        subprocess.run(["chown", "-hRP", f"{_NOBODY}:{_NOBODY}", *folders], capture_output=True)
        yield _NOBODY, _NOBODY
    finally:
        subprocess.run(["chown", "-hRP", f"0:{os.getegid()}", *folders], capture_output=True)


def _create(client: DockerClient, name: str, launch: Launch, uid: int, gid: int) -> Container:
    mounts = [Mount(str(to), str(source), "bind", locked) for source, to, locked in launch.mounts(uid, gid)]
    return client.containers.create(
        launch.sandbox.image,
        name=name,
        entrypoint=list(launch.argv),
        environment=dict(launch.env),
        working_dir=str(SEALED.tree),
        mounts=mounts,
        network_mode="default" if "open" in launch.sandbox.network else "none",
        user=f"{uid}:{gid}",
        userns_mode="host",  # Under userns-remap, the user would not own its tree.
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        read_only=True,
        mem_limit=launch.memory,
        memswap_limit=launch.memory,
        pids_limit=MAX_PROCESSES,
        init=True,
        labels={LABEL: holder.me()},
        log_config=LogConfig(type="none"),
        use_config_proxy=False,
    )


def _follow(client: DockerClient, container: Container, launch: Launch) -> Finished:
    out = Capture(launch.limit, "stdout", launch.watch)
    err = Capture(launch.limit, "stderr", launch.watch)
    endings: Any = client.events(filters={"container": container.id, "event": ["kill", "die"]}, decode=True)
    deadline = time.monotonic() + launch.timeout
    with ThreadPoolExecutor(1) as reader, closing(endings):
        frames: Any = container.attach(stream=True, demux=True)
        with closing(frames):
            container.start()
            reading = reader.submit(_read, frames, endings, out, err)
            while not (reading.done() or launch.stopped() or time.monotonic() > deadline):
                wait([reading], TICK)
            timed_out = not reading.done() and not launch.stopped()
            if not reading.done():
                with suppress(APIError):  # It may have ended by itself just now.
                    container.kill()
                reading.result(TIMEOUT)
            elif not reading.result():
                raise Unavailable("Docker stopped or restarted during the step.")
    code = container.wait(timeout=TIMEOUT)["StatusCode"]
    container.reload()
    exhausted = code != 0 and container.attrs["State"]["OOMKilled"]
    return Finished(code, bytes(out), bytes(err), timed_out, out.truncated, exhausted)


def _read(
    frames: Iterator[tuple[bytes | None, bytes | None]],
    endings: Iterator[dict[str, Any]],
    out: Capture,
    err: Capture,
) -> bool:
    """Did it end by itself? The exit code cannot say: a step that the engine stops may even exit 0."""
    for stdout, stderr in frames:
        out.add(stdout or b"")
        err.add(stderr or b"")
    return next(endings, {}).get("Action") == "die"
