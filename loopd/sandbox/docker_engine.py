"""Reaching the Docker engine, and telling the trouble that passes from the rest."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from loopd.errors import LoopdError, Unavailable
from loopd.text import one_line

TIMEOUT = 30
"""Seconds that the engine has for each answer."""
FAILURES = (DockerException, OSError, HTTPError)

_REFUSALS = (400, 401, 403)


@contextmanager
def connected() -> Iterator[docker.DockerClient]:
    """A new connection each time, so that nothing remembers an outage."""
    try:
        with closing(docker.from_env(timeout=TIMEOUT)) as client:
            yield client
    except FAILURES as error:
        raise _explained(error) from None


def _explained(error: Exception) -> LoopdError:
    causes = list(_causes(error))
    said = one_line(str(getattr(error, "explanation", None) or causes[-1]), 300)
    if any(isinstance(each, PermissionError) for each in causes):
        fix = "Add it to the docker group, or choose sandbox: bubblewrap."
        return LoopdError(f"This account may not use Docker ({said}). {fix}")
    if isinstance(error, APIError) and error.status_code in _REFUSALS:
        return LoopdError(f"Docker refused the step: {said}")
    if not any(isinstance(each, OSError | HTTPError) for each in causes):
        return LoopdError(f"Docker is not set up right: {said}. Check DOCKER_HOST.")
    return Unavailable(f"Docker failed: {said}. See that it runs here, or choose sandbox: bubblewrap.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
