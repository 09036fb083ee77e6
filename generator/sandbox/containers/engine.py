"""The container engine, Docker or podman, which DOCKER_HOST names. Only a worker imports this."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from docker.client import from_env
from docker.errors import APIError, DockerException, NotFound
from docker.models.containers import Container
from requests import RequestException

from generator.contract import Failure, FailureError

logger = logging.getLogger(__name__)

SERVER_LABEL, DEVICE_LABEL = "opwright.server", "opwright.device"
ANSWER_SECONDS = 30
# Both engines mount /etc/hostname from a folder that is named for the container.
OWN_ID = re.compile(r"containers/([0-9a-f]{64})/\S*hostname /etc/hostname ")


class Engine:
    def __init__(self) -> None:
        with _as_failure():
            self._client = from_env(timeout=ANSWER_SECONDS)

    def start(self, name: str, image: str, labels: dict[str, str], **options: Any) -> Container:
        with _as_failure():
            self._check_image(image)
            self._remove_leftovers(name, labels)
            container = self._client.containers.create(image, name=name, labels=labels, **options)
            try:
                container.start()
            except APIError:
                container.remove(force=True)
                raise
            return container

    def host_path(self, path: Path) -> str:
        """The engine mounts its host's files, which a worker in a container knows by other names."""
        path = path.resolve()
        if self._own_mounts is None:
            return str(path)
        for inside in (path, *path.parents):
            if inside in self._own_mounts:
                return str(self._own_mounts[inside] / path.relative_to(inside))
        raise _failure(f"{path} exists only in the worker's container, so a run's cannot share it. Make it a volume.")

    def exit_code(self, container: Container) -> int | None:
        with _as_failure():
            container.reload()
        return None if container.status in ("created", "running") else container.attrs["State"]["ExitCode"]

    def last_words(self, container: Container) -> tuple[int, str]:
        """The exit code and the output of a container that has ended, or is about to."""
        with _as_failure():
            code = container.wait(timeout=ANSWER_SECONDS)["StatusCode"]
            return code, container.logs(tail=30).decode(errors="replace")[-2000:].strip()

    def close(self, container: Container | None) -> None:
        """A container that cannot be removed has still ended, and the next run removes it."""
        with closing(self._client):
            try:
                if container:
                    _remove(container)
            except (DockerException, RequestException) as error:
                logger.warning("A run's container could not be removed: %s", error)

    @cached_property
    def _own_mounts(self) -> dict[Path, Path] | None:
        """None unless this process is in one of this engine's containers."""
        if own := OWN_ID.search(Path("/proc/self/mountinfo").read_text(errors="replace")):
            with _as_failure(), suppress(NotFound):
                mounts = self._client.api.inspect_container(own[1])["Mounts"]
                return {Path(mount["Destination"]): Path(mount["Source"]) for mount in mounts if mount.get("Source")}
        return None

    def _check_image(self, image: str) -> None:
        try:
            self._client.api.inspect_image(image)
        except NotFound as error:
            message = f"The container engine has no image {image}. Build it as docs/containers.md says."
            raise _failure(message) from error

    def _remove_leftovers(self, name: str, labels: dict[str, str]) -> None:
        """A dead worker leaves an ended container. A hung one leaves a live one, whose run or device is now ours."""
        ours = {"label": f"{SERVER_LABEL}={labels[SERVER_LABEL]}"}
        for each in self._client.containers.list(all=True, filters=ours, sparse=True):
            same_device = DEVICE_LABEL in labels and each.attrs["Labels"].get(DEVICE_LABEL) == labels[DEVICE_LABEL]
            if same_device or f"/{name}" in each.attrs["Names"]:
                _remove(each)
            elif each.status == "exited":
                with suppress(APIError):  # its own worker may be removing it just now
                    _remove(each)


def _remove(container: Container) -> None:
    with suppress(NotFound):
        container.remove(force=True, v=True)


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise _failure(f"The run's container was removed, or lacks a program: {error.explanation}") from error
    except APIError as error:
        raise _failure(f"The container engine refused the run's container: {error.explanation}") from error
    except (DockerException, RequestException) as error:
        advice = "Start Docker or podman's service, name its socket in DOCKER_HOST, and let the worker's user open it."
        raise _failure(f"The container engine cannot be reached. {advice}\n{error}") from error


def _failure(message: str) -> FailureError:
    return FailureError(Failure("B", "environment", message))
