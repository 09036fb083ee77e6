"""Times the emulator, with all checks on, and prints a Markdown table.

    python benchmarks/emulator_speed.py [WORD] [--examples FOLDER]

Each kernel runs at one size and at ten times that, on one host thread, and at the larger size on all of them.
"""

import argparse
import os
import re
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tilelang
import torch
from emulator_kernels import WORKLOADS, Workload

from generator.emulator import emulate, hook, prebuilt
from generator.emulator.build import build
from generator.emulator.kernel import Kernel
from generator.emulator.signature import Value

COLUMNS = ["Kernel", "Per CPU second", "All cores, per second", "Time at 10x", "Memory, MB", "At 10x", "Build, s"]
REPEATS, SCALE = 3, 10
CORES = len(os.sched_getaffinity(0))
Call = tuple[Kernel, list[Value]]
captured: list[Call] = []


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # by which the process grew


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("word", nargs="?", default="", help="time only the kernels with this in their names")
    parser.add_argument("--examples", type=Path, help="TileLang's examples/ascend, to time its flash attention too")
    options = parser.parse_args()
    workloads = WORKLOADS | ({"Flash attention, bfloat16": attention(options.examples)} if options.examples else {})
    hook.install(lambda kernel, arguments: captured.append((kernel, arguments)), "cpu")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runtime = prebuilt.runtime(folder)
        print("|", " | ".join(COLUMNS), "|\n|" + "---|" * len(COLUMNS))
        for title, workload in workloads.items():
            if options.word in title:
                print("|", " | ".join([title, *cells(workload, folder, runtime)]), "|", flush=True)


def attention(examples: Path) -> Workload:
    sys.path.insert(0, str(examples / "flash_attention"))
    forward, keys, depth = runpy.run_path(sys.path[0] + "/core.py")["flash_attention_fwd"], 1024, 128

    def call(rows: int) -> object:
        kernel = tilelang.compile(forward(q_len=rows, kv_len=keys, head_dim=depth, out_dtype="float32"), out_idx=-1)
        return kernel(*(torch.randn(length, depth).bfloat16() for length in (rows, keys, keys)))

    return Workload(call, 4096, 4 * keys * depth, "FLOP")


def cells(workload: Workload, folder: Path, runtime: Path) -> list[str]:
    small, large = calls_of(workload, workload.rows), calls_of(workload, SCALE * workload.rows)
    builds = [cost_of(partial(build, kernel, folder, runtime)) for kernel, _ in small]
    once, tenfold, shared = best_of(small, 1), best_of(large, 1), best_of(large, CORES)
    amount = SCALE * workload.rows * workload.per_row
    return [
        rate(amount / tenfold.cpu, workload.unit),
        rate(amount / shared.wall, workload.unit),
        f"{tenfold.cpu / once.cpu:.1f}x",
        f"{once.megabytes:.1f}",
        f"{tenfold.megabytes:.1f}",
        f"{max(each.cpu for each in builds):.2f}",
    ]


def calls_of(workload: Workload, rows: int) -> list[Call]:
    captured.clear()
    workload.call(rows)
    return list(captured)


def best_of(calls: list[Call], threads: int) -> Cost:
    """The first run, which builds the kernels and touches their outputs' pages, is left out."""

    def run() -> None:
        for kernel, arguments in calls:
            emulate.run(kernel, arguments).check(kernel)

    torch.set_num_threads(threads)
    run()
    cpu, wall, megabytes = zip(*(cost_of(run) for _ in range(REPEATS)), strict=True)
    return Cost(min(cpu), min(wall), max(megabytes))


def cost_of(task: Callable[[], object]) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before = usage()
    task()
    return Cost(*(now - then for now, then in zip(usage(), before, strict=True)))


def usage() -> Cost:
    times = os.times()
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Cost(time.process_time() + times.children_user + times.children_system, time.perf_counter(), int(peak) / 1e3)


def rate(per_second: float, unit: str) -> str:
    return f"{per_second / 1e9:.0f} GFLOP" if unit == "FLOP" else f"{per_second / 1e6:,.0f}M {unit}"


if __name__ == "__main__":
    main()
