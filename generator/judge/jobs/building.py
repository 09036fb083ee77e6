"""Jobs that turn a saved TileLang function into Ascend C, and that into a library. They run no submitted Python."""

from pathlib import Path

from tilelang import tvm

from generator.emulator import build as emulator
from generator.emulator import hook
from generator.emulator.kernel import Kernel
from generator.judge.data import Building


def lower(program: Path, scratch: Path) -> Kernel:
    return hook.lower(tvm.ir.load_json(program.read_text(encoding="utf-8")))


def build_runtime(_: None, scratch: Path) -> str:
    return str(emulator.build_runtime(scratch).relative_to(scratch))


def build(job: Building, scratch: Path) -> str:
    return str(emulator.build(job.kernel, scratch, job.runtime).relative_to(scratch))
