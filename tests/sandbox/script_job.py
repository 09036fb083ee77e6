"""The job that these tests run: it executes a submitted file and returns that file's `result`."""

import runpy
from pathlib import Path


def run(script: Path, scratch: Path):
    return runpy.run_path(str(script)).get("result")
