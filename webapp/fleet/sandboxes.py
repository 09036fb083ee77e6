"""Chooses a worker's sandbox: a container for each run if the admin has named an image, else confined processes."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from generator import contract, workflow
from webapp import database, home
from webapp.commands import BROKEN, CommandError


@dataclass(frozen=True)
class Sandboxes:
    source: workflow.LandlockSandbox | workflow.ContainerSettings

    @property
    def containers(self) -> bool:
        return isinstance(self.source, workflow.ContainerSettings)

    def for_run(
        self, run_id: str, folder: Path, cache: Path, device: contract.Device | None
    ) -> AbstractContextManager[workflow.Sandbox]:
        if isinstance(self.source, workflow.LandlockSandbox):
            return nullcontext(self.source)
        server = os.environ.get(database.VARIABLE) or str(home.location())
        return workflow.ContainerSandbox(self.source, server, run_id, folder, cache, device)


@contextmanager
def configured() -> Iterator[Sandboxes]:
    """It needs no Django. Entered first, it lets the fork parent import torch while this process imports Django."""
    try:
        containers = workflow.ContainerSettings.from_environment()
    except ValueError as error:
        raise CommandError(str(error), BROKEN) from error
    with nullcontext(containers) if containers else workflow.LandlockSandbox(hidden=[home.location()]) as source:
        yield Sandboxes(source)
