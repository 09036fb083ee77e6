"""A podman service of the tests' own, with the images built from this checkout."""

import itertools
import os
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from typing import Any

import pytest

import docker
from generator.sandbox import ContainerSandbox, ContainerSettings, Job
from tests.containers import images
from tests.sandbox.conftest import IMPORTS

SCRIPT_JOB = Path(__file__).parents[1] / "sandbox" / "script_job.py"


@pytest.fixture(scope="package")
def engine():
    if problem := images.problem():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    if os.environ.get("OPWRIGHT_TEST_IMAGES_BEGUN"):
        images.wait()
    else:
        images.build()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        address = Path(folder, "podman.sock")
        patch.setenv("DOCKER_HOST", f"unix://{address}")
        command = ["podman", "system", "service", "--time=0", f"unix://{address}"]
        with subprocess.Popen(command, env=images.PODMAN, cwd="/") as service:
            try:
                while not address.exists() and service.poll() is None:
                    time.sleep(0.05)
                with closing(docker.from_env()) as client:
                    yield client
            finally:
                service.terminate()


class Run:
    """A run's folder and its sandbox, whose jobs are Python source."""

    def __init__(self, root, number, device=None, **settings):
        self.folder, self.cache = root / "runs" / str(number), root / "cache"
        (self.folder / "input").mkdir(parents=True, exist_ok=True)
        settings = replace(ContainerSettings("opwright-runner", "opwright-ascend"), **settings)
        self.sandbox = ContainerSandbox(settings, str(root), str(number), self.folder, self.cache, device)
        self._jobs = itertools.count()

    def job(self, source, readable=(), **options):
        function, number = self.folder / "input" / "job.py", next(self._jobs)
        function.write_text(SCRIPT_JOB.read_text())
        script = self.folder / "input" / f"script{number}.py"
        script.write_text(IMPORTS + "\n" + dedent(source).lstrip("\n"))
        scratch = self.folder / "scratch" / str(number)
        return Job(f"{function}:run", script, scratch, [function, script, *readable], **options)

    def __call__(self, source, **options):
        return self.sandbox.run(self.job(source, **options), Any)


@pytest.fixture
def new_run(engine, tmp_path):
    runs = []

    def make(number=1, **options):
        runs.append(Run(tmp_path / "数据 1", number, **options))
        return runs[-1]

    yield make
    for run in runs:
        run.sandbox.close()
