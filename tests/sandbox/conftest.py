from pathlib import Path
from textwrap import dedent
from typing import Any

import pytest

from generator.contract import FailureError
from generator.sandbox import Job, LandlockSandbox

IMPORTS = "import ctypes, mmap, os, resource, signal, socket, subprocess, sys, threading, time; "


@pytest.fixture(scope="package")
def confined():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPWRIGHT_LLM_KEY", "hunter2")
        sandbox = LandlockSandbox()
    with sandbox:
        yield sandbox


@pytest.fixture
def job(tmp_path):
    """Makes a job of Python source, whose first line is line 2 of model.py."""

    def make(source, **limits):
        script = tmp_path / "任务 1" / "model.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text(IMPORTS + "\n" + dedent(source).lstrip("\n"))
        function = Path(__file__).with_name("script_job.py")
        readable = [script.parent, function]
        return Job(f"{function}:run", script, tmp_path / "scratch", readable, log=tmp_path / "log", **limits)

    return make


@pytest.fixture
def run(confined, job):
    return lambda source, **limits: confined.run(job(source, **limits), Any)


@pytest.fixture
def failure_of(run):
    def fail(source, **limits):
        with pytest.raises(FailureError) as caught:
            run(source, **limits)
        return caught.value.failure

    return fail
