"""Finds CANN and its compiler where TileLang does, and builds a kernel with TileLang's command."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from generator.contract import Failure, FailureError
from generator.emulator.kernel import Finding, Kernel
from generator.emulator.toolchain import tilelang_folder

OPTIONS = ["-O2", "-fPIC", "-std=c++20", "-mllvm", "-cce-aicore-dcpreload-args=false", "-Wl,--no-mmap-output-file"]
ARCHITECTURE = "dav-3510"
VERSION_FILES = ("compiler/version.info", "*-linux/ascend_toolkit_install.info", "opp/version.info", "version.info")
REPAIR = "Source CANN's set_env.sh, and use a CANN release that supports the Ascend 950."
OUTPUT_CHARACTERS = 600
# What every kernel has in common. A compiler that refuses this is at fault itself.
EMPTY_KERNEL = """\
#include <tl_templates/ascend/common.h>
#include <tl_templates/ascend/debug.h>
#include <tl_templates/ascend/simd_inst.h>
extern "C" __global__ __vector__ void empty_kernel(__gm__ float *x) { asc_init(); }
extern "C" int call(float *x, void *stream) {
  empty_kernel<<<1, 0, stream>>>(x);
  return 0;
}
"""


class Installation(Struct, frozen=True):
    """All fields are empty on a machine without CANN."""

    version: str | None = None
    compiler: str | None = None  # the first line of `bisheng --version`, with its revision
    problem: str | None = None
    architecture: str = ARCHITECTURE

    @property
    def title(self) -> str | None:
        number = re.search(r"clang version ([\w.]+)", self.compiler or "")
        return number and f"bisheng {number[1]}" + (f" of CANN {self.version}" if self.version else "")


def inspect_installation() -> Installation:
    home = os.environ.get("ASCEND_HOME_PATH") or os.environ.get("ASCEND_TOOLKIT_HOME")
    version = read_version(Path(home), VERSION_FILES) if home else None
    if not _bisheng():
        return Installation(version, problem=home and f"There is no bisheng on the PATH or in BISHENG_HOME. {REPAIR}")
    answer = _run(["--version"])
    line = answer.stdout.strip().partition("\n")[0][:OUTPUT_CHARACTERS]
    if answer.returncode or "clang version " not in line:
        return Installation(version, problem=f"`bisheng --version` answers {line!r}. {REPAIR}")
    return Installation(version, line, architecture=_architecture())


def build(kernel: Kernel, folder: Path) -> Path:
    """Raises a class A failure if the kernel does not build, and class B if nothing does."""
    step = _compile(kernel.name, kernel.source, folder)
    if not step.returncode:
        return folder / f"{kernel.name}.so"
    print(step.stdout)
    check_compiler(folder / "empty")
    raise FailureError(_diagnose(kernel, step).failure(kernel))


def check_compiler(folder: Path) -> None:
    if (step := _compile("empty", EMPTY_KERNEL, folder)).returncode:
        message = f"bisheng cannot build even an empty kernel: {step.stdout.strip()[:OUTPUT_CHARACTERS]} {REPAIR}"
        raise FailureError(Failure("B", "environment", message))


def read_version(folder: Path, patterns: Iterable[str]) -> str | None:
    """From the first of the vendor's `key=value` files that has one."""
    texts = (path.read_text(errors="replace") for pattern in patterns for path in folder.glob(pattern))
    return next((found[1] for text in texts if (found := re.search(r'(?im)^version="?([\w.-]+)', text))), None)


def _diagnose(kernel: Kernel, step: subprocess.CompletedProcess[str]) -> Finding:
    """An error inside a header is placed at the line of the kernel that the notes after it lead back to."""
    error = re.search(r"^.*?\berror: (.*)", step.stdout, re.MULTILINE)
    if error is None:
        return Finding("environment", f"bisheng stopped with status {step.returncode} and named no error")
    line = re.search(rf"\b{kernel.name}\.asc:(\d+)", step.stdout[error.start() :])
    return Finding("build", f"bisheng refuses the kernel: {error[1][:OUTPUT_CHARACTERS]}", line and int(line[1]))


def _compile(name: str, source: str, folder: Path) -> subprocess.CompletedProcess[str]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.asc").write_text(source, encoding="utf-8")
    options = [*OPTIONS, f"--npu-arch={_architecture()}", f"-I{tilelang_folder() / 'src'}"]
    return _run([*options, "--shared", f"{name}.asc", "-o", f"{name}.so"], folder)


def _run(arguments: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    command = [_bisheng() or "bisheng", *arguments]
    try:
        return subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, str(error))


def _bisheng() -> str | None:
    home = os.environ.get("BISHENG_HOME")
    return (home and shutil.which(Path(home, "bin", "bisheng"))) or shutil.which("bisheng")


def _architecture() -> str:
    return os.environ.get("ASCEND_NPU_ARCH", ARCHITECTURE)
