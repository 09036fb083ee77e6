"""Jobs that turn a saved TileLang function into Ascend C, and that into a library. They run no submitted Python."""

from pathlib import Path

from tilelang import tvm

from generator.contract import Failure, FailureError
from generator.devices import cann
from generator.emulator import build as emulator
from generator.emulator import hook, prebuilt
from generator.emulator.kernel import Kernel
from generator.judge.data import Building, Toolchain

MESSAGE_LENGTH = 1500


def find_toolchain(_: None, scratch: Path) -> Toolchain:
    return Toolchain(emulator.runtime_key(), cann.inspect_installation())


def lower(program: Path, scratch: Path) -> Kernel:
    try:
        return hook.lower(tvm.ir.load_json(program.read_text(encoding="utf-8")))
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:  # the types that TileLang's checks raise
        reason = str(error).strip()[-MESSAGE_LENGTH:]
        raise FailureError(Failure("A", "build", f"TileLang could not lower the kernel: {reason}")) from error


def build_runtime(_: None, scratch: Path) -> str:
    return str(prebuilt.runtime(scratch).relative_to(scratch))


def build(job: Building, scratch: Path) -> str:
    return str(emulator.build(job.kernel, scratch, job.runtime).relative_to(scratch))


def build_with_cann(kernel: Kernel, scratch: Path) -> str:
    return str(cann.build(kernel, scratch).relative_to(scratch))
