"""Removes synchronisation from kernels, one piece at a time, and holds the emulator's findings against an oracle's.

    python benchmarks/sync_mutations.py UNPACKED_TILELANG_ARCHIVE [--kernels FILE]

A mutant lacks one wait, one signal, one barrier, or all the signals and waits of one flag.
Exits with 1 if the emulator and the oracle disagree on any.
"""

import argparse
import ctypes
import mmap
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from sync_oracle import Trace

from generator.emulator import prebuilt
from generator.emulator.build import RUNTIME_FLAGS, build
from generator.emulator.kernel import Argument, Buffer, Kernel
from generator.emulator.launch import kernel_lines, launch
from generator.emulator.toolchain import COMPILER, NATIVE, run

Launch = tuple[str, Kernel, list[int | float]]
CALL = re.compile(r"\basc_sync(?!threads)\w*\([^;]*\);")
SWITCHES = 'extern "C" { [[gnu::visibility("default")]] bool removed[65536]; }\n'
OUTCOMES = ["race", "deadlock", "flag_left", "harmless"]
COLUMNS = ["mutants", *OUTCOMES, "missed", "other disagreement"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="TileLang's unpacked source archive")
    parser.add_argument("--kernels", type=Path, help="keeps the lowered kernels for the next run")
    options = parser.parse_args()
    by_removal: dict[str, Counter[str]] = defaultdict(Counter)
    launches = lowered(options.source, options.kernels)
    print(f"Emulated, not run on an NPU.\n\n| Kernel | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    with tempfile.TemporaryDirectory() as folder:
        runtimes = build_runtimes(Path(folder))
        for name, kernel, sizes in launches:
            counts: Counter[str] = Counter()
            for removal, outcomes in judged(switchable(kernel), sizes, Path(folder), *runtimes):
                counts.update(outcomes)
                by_removal[removal].update(outcomes)
            print_row(name, counts)
    total = sum(by_removal.values(), Counter())
    for name, counts in [*by_removal.items(), (f"All {len(launches)} kernels", total)]:
        print_row(f"**{name}**", counts)
    return 1 if total["missed"] or total["other disagreement"] else 0


def lowered(source: Path, kept: Path | None) -> list[Launch]:
    if kept and kept.exists():
        return msgspec.json.decode(kept.read_bytes(), type=list[Launch])
    import sync_kernels  # takes seconds, for torch and TileLang

    launches = sync_kernels.launches(source)
    if kept:
        kept.write_bytes(msgspec.json.encode(launches))
    return launches


def build_runtimes(folder: Path) -> tuple[Path, Path]:
    """The emulator's runtime, and one with the tracer in place of the race detector and the flags."""
    kept = [path for path in NATIVE.glob("*/*.cpp") if not path.name.startswith(("order", "sync"))]
    sources = [*kept, Path(__file__).resolve().with_name("sync_tracer.cpp")]
    (tracing := folder / "tracing").mkdir()
    link = ["g++", "-r", "-nostdlib", "-o", "runtime.o", *(f"{path.stem}.o" for path in sources)]
    for command in [*([*COMPILER, *RUNTIME_FLAGS, str(path)] for path in sources), link]:
        if (step := run(command, tracing)).returncode:
            sys.exit(step.stderr)
    return prebuilt.runtime(folder), tracing / "runtime.o"


def switchable(kernel: Kernel) -> Kernel:
    """Each call obeys a switch for its line, so one build serves all mutants. Two blocks run, unless all must meet."""
    source = CALL.sub(lambda call: f"removed[__LINE__] ? void() : {' '.join(call[0].split())}", kernel.source)
    if "asc_sync_inter" not in source:
        source = re.sub(r"<<<([^,]+),", r"<<<(\1) < 2 ? 1 : 2,", source)
    return msgspec.structs.replace(kernel, source=SWITCHES + source)


def judged(
    kernel: Kernel, sizes: list[int | float], folder: Path, runtime: Path, tracing: Path
) -> Iterator[tuple[str, list[str]]]:
    """What each mutant lacks, and the columns in which it counts."""
    memory = [
        mmap.mmap(-1, int(size)) if item.is_buffer else size
        for item, size in zip(kernel.parameters, sizes, strict=True)
    ]
    arguments: list[Argument] = [
        Buffer(ctypes.addressof(ctypes.c_char.from_buffer(held)), len(held)) if isinstance(held, mmap.mmap) else held
        for held in memory
    ]
    trace, lines = traced(kernel, arguments, folder / "tracing", tracing)
    library = build(kernel, folder, runtime)
    switches = (ctypes.c_bool * 65536).in_dll(ctypes.CDLL(str(library)), "removed")
    launch(library, kernel, arguments).check(kernel)
    if (verdict := trace.verdict(lambda step: False)) != "harmless":
        sys.exit(f"The oracle finds a {verdict} in {kernel.name} as it stands, and the emulator does not.")
    for removal, removed in mutants(trace, lines):
        ctypes.memset(switches, 0, len(switches))
        for line in removed:
            switches[line] = True
        found = next((finding.kind for finding in launch(library, kernel, arguments).findings), "harmless")
        expected = trace.verdict(lambda step: lines.get(step.site) in removed)  # noqa: B023
        if found != expected:
            print(f"{kernel.name} without lines {sorted(removed)}: {found}, not {expected}", file=sys.stderr)
        verdicts = [] if found == expected else ["missed" if expected == "race" else "other disagreement"]
        yield removal, ["mutants", found, *verdicts]


def traced(kernel: Kernel, arguments: list[Argument], folder: Path, tracing: Path) -> tuple[Trace, dict[int, int]]:
    """The whole kernel's trace, and the line of each call that has a switch; mutexes have none."""
    os.environ["SYNC_TRACE"] = str(folder / "trace")
    library = build(kernel, folder, tracing)
    launch(library, kernel, arguments)
    with (folder / "trace").open(encoding="ascii") as text:
        trace = Trace(text)
    sites = sorted({step.site for steps in trace.steps.values() for step in steps if step.site})
    source = kernel.source.split("\n")
    lines = zip(sites, kernel_lines(library, kernel, sites), strict=True)
    return trace, {site: line for site, line in lines if line and "removed[" in source[line - 1]}


def mutants(trace: Trace, lines: dict[int, int]) -> list[tuple[str, frozenset[int]]]:
    """Only calls that ran are removed."""
    found: dict[tuple[str, frozenset[int]], None] = {}
    flags: dict[object, set[int]] = defaultdict(set)
    for core, steps in trace.steps.items():
        for step in (step for step in steps if step.site in lines):
            line = lines[step.site]
            if step.name == "pipe":
                found["A barrier", frozenset([line])] = None
            else:
                found["A wait" if step.name.endswith("wait") else "A signal", frozenset([line])] = None
                for channel in trace.channels(core, step):
                    flags[channel].add(line)
    return [*found, *(("A flag's signals and waits", group) for group in _joined(set(map(frozenset, flags.values()))))]


def _joined(groups: set[frozenset[int]]) -> list[frozenset[int]]:
    """A line with a computed id serves several flags, which can then only go together."""
    joined: list[frozenset[int]] = []
    for group in sorted(groups, key=sorted):
        touching = [other for other in joined if other & group]
        joined = [other for other in joined if other not in touching] + [group.union(*touching)]
    return joined


def print_row(name: str, counts: Counter[str]) -> None:
    print(f"| {name} | {' | '.join(str(counts[column]) for column in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
