"""Runs the host's compiler and its tools, and finds the headers that they read."""

import importlib.util
import os
import platform
import subprocess
from pathlib import Path

from generator.contract import Failure, FailureError

NATIVE = Path(__file__).with_name("native")
# machine.h has its own use for the two registers that are set aside.
X86_FLAGS = ["-ffixed-r14", "-ffixed-r15", "-mprefer-vector-width=512"]
ARM_FLAGS = ["-ffixed-x27", "-ffixed-x28", "-mbranch-protection=none"]
COMPILER = [
    "g++", "-std=c++20", "-fPIC", "-pipe", "-w", f"-I{NATIVE}", "-march=native",
    *(X86_FLAGS if platform.machine() == "x86_64" else ARM_FLAGS),
    "-fvisibility=hidden", "-fno-exceptions", "-fasynchronous-unwind-tables", "-fno-math-errno", "-fno-trapping-math",
    # Device code reinterprets memory freely, wraps on overflow and offsets null pointers.
    "-fno-strict-aliasing", "-fwrapv", "-fno-delete-null-pointer-checks",
    # Both would reject the jumps between fibers' stacks.
    "-U_FORTIFY_SOURCE", "-fcf-protection=none",
]  # fmt: skip


def tilelang_folder() -> Path:
    """TileLang's package folder, found without the seconds that importing it takes."""
    spec = importlib.util.find_spec("tilelang")
    if spec is None or spec.origin is None:
        raise FailureError(Failure("B", "environment", "TileLang is not installed."))
    return Path(spec.origin).parent


def run(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run a tool with its messages in English, and its temporary files in `folder`."""
    environment = os.environ | {"LC_ALL": "C"} | ({"TMPDIR": str(folder.resolve())} if folder else {})
    try:
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    except FileNotFoundError as error:
        message = f"The emulator needs {command[0]}, which is not installed. It comes with the g++ package."
        raise FailureError(Failure("B", "environment", message)) from error
