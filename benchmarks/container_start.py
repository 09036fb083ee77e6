"""What a container adds to a run: its start, each job, its removal, and a whole small run in either sandbox.

OPWRIGHT_RUNNER_IMAGE=opwright-runner python benchmarks/container_start.py TASK
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from generator import workflow
from generator.sandbox import Job, Sandbox

REPEATS = 5
seconds: defaultdict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[name].append(time.perf_counter() - started)


def small_job(sandbox: Sandbox, folder: Path) -> None:
    sandbox.run(Job("os.path:join", "", folder / "scratch" / "job"), str)  # any function of two arguments will do


def measure(kind: str, sandbox: workflow.LandlockSandbox | workflow.ContainerSandbox, task: Path, folder: Path) -> None:
    workflow.start(folder, workflow.stage_task(task, None, folder))
    with timed(f"{kind}: start and first job"):
        small_job(sandbox, folder)
    with timed(f"{kind}: another job"):
        small_job(sandbox, folder)
    with timed(f"{kind}: the run, once started"):
        outcome = workflow.run_all(workflow.Context("1", folder, sandbox, cache=folder.parent / "cache"))
    with timed(f"{kind}: close"):
        sandbox.close()
    if outcome.status != "passed":
        sys.exit(f"The run did not pass: {outcome.failure}")


def main(task: Path) -> None:
    settings = workflow.ContainerSettings.from_environment() or sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for number in map(str, range(REPEATS)):  # the median leaves out the first, which fills the cache
            measure("default", workflow.LandlockSandbox(), task, root / f"default{number}")
            container = workflow.ContainerSandbox(settings, temporary, number, root / number, root / "cache")
            measure("container", container, task, root / number)
    for name, times in seconds.items():
        print(f"{name:36}{statistics.median(times):7.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
