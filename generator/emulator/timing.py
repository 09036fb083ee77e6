"""Estimates an operator's time on the chip from the work that its kernels issued. It is a model, not a measurement."""

from collections import Counter
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from generator.contract import CaseTiming
from generator.emulator.chip import COSTS, CUBE_CORES, CYCLES_PER_US, HBM_BYTES_PER_US, LAUNCH_US
from generator.emulator.kernel import Core, Grid, Report

HBM, LAUNCH = "HBM bandwidth", "launch"


class Span(NamedTuple):
    time_us: float
    bottleneck: str


def estimate(
    reports: Iterable[Report], minimum_bytes: int, minimum_operations: Mapping[str, int] = MappingProxyType({})
) -> CaseTiming:
    """One call of an operator. The minimums are what any kernel must move, and multiply on the Cube by input dtype."""
    grids = [grid for report in reports for grid in report.grids]
    work = [item for grid in grids for core in grid.cores for item in core.work]
    shares: dict[str, float] = {LAUNCH: LAUNCH_US * max(len(grids), 1)}
    for span in map(_grid_span, grids):
        shares[span.bottleneck] = shares.get(span.bottleneck, 0) + span.time_us
    roofline = roofline_us(minimum_bytes, minimum_operations)
    return CaseTiming(
        time_us=max(sum(shares.values()), roofline),
        roofline_us=roofline,
        bottleneck=max(shares, key=lambda name: shares[name]),
        bytes_moved=sum(item.amount for item in work if COSTS[item.route].in_global_memory),
        operations=sum(item.amount for item in work if COSTS[item.route].pipe == "Cube"),
    )


def roofline_us(minimum_bytes: int, minimum_operations: Mapping[str, int]) -> float:
    """Never below 1 us, which keeps ratios to it meaningful for tiny cases."""
    cycles = sum(
        count / COSTS["cube_float32" if dtype == "float32" else "cube_16bit"].per_cycle
        for dtype, count in minimum_operations.items()
    )
    return max(minimum_bytes / HBM_BYTES_PER_US, cycles / CUBE_CORES / CYCLES_PER_US, 1.0)


def _grid_span(grid: Grid) -> Span:
    """The slowest physical core, or the HBM that all share. Blocks go to cores in turn, and L2 serves repeats."""
    places = CUBE_CORES if any(core.unit == "AIC" for core in grid.cores) else 2 * CUBE_CORES
    totals: Counter[tuple[int, str]] = Counter()
    slowest = Span(grid.first_touch_bytes / HBM_BYTES_PER_US, HBM)
    for core in grid.cores:
        cycles, pipe = _core_cycles(core)
        totals[core.block % places, core.unit] += cycles
        slowest = max(slowest, Span(totals[core.block % places, core.unit] / CYCLES_PER_US, pipe))
    return slowest


def _core_cycles(core: Core) -> tuple[int, str]:
    """The busiest pipe, plus one average instruction on each other pipe to fill and drain the pipeline."""
    busy: dict[str, float] = {"Scalar": 0}
    one_instruction: dict[str, float] = {}
    for item in core.work:
        cost = COSTS[item.route]
        cycles = max(item.amount / cost.per_cycle, item.instructions * cost.interval)
        busy[cost.pipe] = busy.get(cost.pipe, 0) + cycles
        one_instruction[cost.pipe] = max(one_instruction.get(cost.pipe, 0), cycles / item.instructions)
    busiest = max(busy, key=lambda pipe: busy[pipe])
    fill = sum(cycles for pipe, cycles in one_instruction.items() if pipe != busiest)
    return round(busy[busiest] + fill + sum(COSTS[item.route].latency for item in core.work)), busiest
