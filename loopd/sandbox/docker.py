"""A container for each step."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.types import LogConfig, Mount

from loopd import holder
from loopd.config.step import Sandbox
from loopd.errors import Unavailable
from loopd.sandbox.launch import MAX_PROCESSES, SEALED, TICK, Capture, Finished, Launch
from loopd.text import one_line

LABEL = "loopd.holder"
_NOBODY = 65534


def unavailable(sandbox: Sandbox) -> str | None:
    try:
        identity(sandbox, "sh")
    except Unavailable as error:
        return str(error)
    return None


def identity(sandbox: Sandbox, program: str) -> str | None:
    with _engine() as client:
        try:
            return f"{client.images.get(sandbox.image).id} {program}"
        except ImageNotFound:
            raise Unavailable(
                f"Docker has no image named {sandbox.image}. Pull it, or build it from loopd's Dockerfile: "
                f"docker build -t {sandbox.image} - <Dockerfile"
            ) from None


def run(launch: Launch) -> Finished:
    _remove_orphans_once()
    launch.scratch.container.touch()
    with _engine() as client, _user(launch) as (uid, gid):
        container = _create(client, launch, uid, gid)
        try:
            return _follow(container, launch)
        finally:
            container.remove(force=True, v=True)


def remove_orphans() -> None:
    with _engine() as client:
        for container in client.api.containers(all=True, filters={"label": LABEL}):
            if holder.is_dead(container["Labels"][LABEL]):
                with suppress(NotFound):
                    client.api.remove_container(container["Id"], force=True, v=True)


@cache
def _remove_orphans_once() -> None:
    """The sweep misses a container whose temporary folder went with the service that crashed."""
    with suppress(Unavailable):
        remove_orphans()


@contextmanager
def _engine() -> Iterator[docker.DockerClient]:
    try:
        with closing(docker.from_env()) as client:
            yield client
    except (DockerException, OSError) as error:
        raise Unavailable(
            f"Docker failed: {one_line(str(getattr(error, 'explanation', None) or error), 300)}. "
            "See that it runs here and that this account may use it, or choose sandbox: bubblewrap."
        ) from None


@contextmanager
def _user(launch: Launch) -> Iterator[tuple[int, int]]:
    """loopd's own account, so that the files stay its own. Root lends them to nobody instead."""
    if os.geteuid():
        yield os.geteuid(), os.getegid()
        return
    folders = [path for path in launch.places if path.exists()]
    try:
        subprocess.run(["chown", "-hRP", f"{_NOBODY}:{_NOBODY}", *folders], capture_output=True)
        yield _NOBODY, _NOBODY
    finally:
        subprocess.run(["chown", "-hRP", f"0:{os.getegid()}", *folders], capture_output=True)


def _create(client: docker.DockerClient, launch: Launch, uid: int, gid: int) -> Container:
    mounts = [Mount(str(to), str(source), "bind", locked) for source, to, locked in launch.mounts(uid, gid)]
    return client.containers.create(
        launch.sandbox.image,
        entrypoint=list(launch.argv),
        environment=dict(launch.env),
        working_dir=str(SEALED.tree),
        mounts=mounts,
        network_mode="default" if "open" in launch.sandbox.network else "none",
        user=f"{uid}:{gid}",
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


def _follow(container: Container, launch: Launch) -> Finished:
    out, err = Capture(launch.limit), Capture(launch.limit)
    frames: Any = container.attach(stream=True, demux=True)
    deadline = time.monotonic() + launch.timeout
    with ThreadPoolExecutor(1) as reader, closing(frames):
        container.start()
        reading = reader.submit(_read, frames, out, err)
        while not (reading.done() or launch.stopped() or time.monotonic() > deadline):
            wait([reading], TICK)
        timed_out = not reading.done() and not launch.stopped()
        if not reading.done():
            with suppress(DockerException):  # It may have ended by itself just now.
                container.kill()
        code = container.wait()["StatusCode"]
        reading.result()
    container.reload()
    exhausted = code != 0 and container.attrs["State"]["OOMKilled"]
    return Finished(code, bytes(out), bytes(err), timed_out, out.truncated, exhausted)


def _read(frames: Iterator[tuple[bytes | None, bytes | None]], out: Capture, err: Capture) -> None:
    for stdout, stderr in frames:
        out.add(stdout or b"")
        err.add(stderr or b"")
