"""Runs TileLang kernels on torch tensors in this process, and raises what the emulator finds."""

import functools
import tempfile
from pathlib import Path

import torch

from generator.contract import FailureError
from generator.emulator import hook
from generator.emulator.build import build, build_runtime
from generator.emulator.kernel import Argument, Buffer, Kernel, Report
from generator.emulator.launch import launch
from generator.emulator.signature import Value


def install(device: str = "npu") -> None:
    """From now on, calling a kernel compiled for "ascend" runs it. Tensors on `device` must be in host memory."""
    hook.install(_run_or_raise, device)


def run(kernel: Kernel, arguments: list[Value]) -> Report:
    return launch(_library(kernel), kernel, [_argument(value) for value in arguments])


def _run_or_raise(kernel: Kernel, arguments: list[Value]) -> None:
    try:
        run(kernel, arguments).check(kernel)
    except FailureError as error:
        place = error.failure.place or kernel.name
        _, _, line = place.partition(":")
        error.add_note(f"{error.failure.kind} at {place}")
        if line:
            error.add_note("    " + kernel.source.split("\n")[int(line) - 1].strip())
        raise


def _argument(value: Value) -> Argument:
    if not isinstance(value, torch.Tensor):
        return value
    last = sum((size - 1) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
    return Buffer(value.data_ptr(), (last + 1) * value.element_size() if value.numel() else 0)


@functools.cache
def _workshop() -> tuple[tempfile.TemporaryDirectory[str], Path]:
    """A folder that lasts as long as the process, and the runtime in it."""
    folder = tempfile.TemporaryDirectory(prefix="opwright-emulator-")
    return folder, build_runtime(Path(folder.name))


@functools.cache
def _library(kernel: Kernel) -> Path:
    folder, runtime = _workshop()
    return build(kernel, Path(folder.name), runtime)
