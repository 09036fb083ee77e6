"""Builds the wheel. Where CANN's compiler is found it holds each kernel's library, and it always holds the sources."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
HAS_COMPILER = bool(os.environ.get("BISHENG_HOME") or shutil.which("bisheng"))


class WithKernels(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, self.packages[0])
        shutil.rmtree(package, ignore_errors=True)  # An earlier build may have left other kernels.
        super().run()
        if HAS_COMPILER:
            subprocess.run(["sh", HERE / "build.sh"], check=True)
        else:
            print("warning: bisheng was not found, so this wheel will run only on the emulator.", file=sys.stderr)
        for source in (HERE / "op_kernel").glob("*.asc"):
            shutil.copy(source, package)
            if HAS_COMPILER:
                shutil.copy(HERE / "build" / f"lib{source.stem}.so", package)


class ForPlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return HAS_COMPILER


if __name__ == "__main__":
    setup(cmdclass={"build_py": WithKernels}, distclass=ForPlatform)
