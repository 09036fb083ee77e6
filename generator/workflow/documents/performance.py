"""performance.json, with upstream's keys. What was not measured is null, and our times say that they are estimates."""

import re
import statistics
from collections.abc import Callable

from generator.contract import CaseVerdict
from generator.workflow.state import State, timing_of

TIMING_METHOD = "opwright.emulator.estimate"
NOTE = (
    "Estimates from the bytes and operations that the kernels issued on the emulator, at the sizes that ran. "
    "Nothing was timed on a device, so there is no reference time and no speed-up."
)
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.mean,
    "median": statistics.median,
    "geomean": statistics.geometric_mean,
    "total": sum,
}


def render(state: State) -> dict[str, object]:
    times = [timing.time_us for verdict in state.verdicts if (timing := timing_of(verdict))]
    overall = state.result().timing
    return {
        "task": state.request.name,
        "task_dir": ".",
        "timing_method": TIMING_METHOD,
        "note": NOTE,
        "target": state.request.target,
        "executed_on": state.request.executor,
        "n_cases_total": state.case_count,
        "n_cases_valid": len(times),
        **dict.fromkeys(["warmup", "repeats", "seed", "device_id", "device_select_source"]),
        **dict.fromkeys(f"{name}_speedup" for name in [*SUMMARIES, "min", "max"]),
        **dict.fromkeys(f"{name}_ref_us" for name in SUMMARIES),
        **{f"{name}_asc_us": round(summarise(times), 3) if times else None for name, summarise in SUMMARIES.items()},
        "roofline_ratio": overall.roofline_ratio if overall else None,
        "per_case": [_case(verdict) for verdict in state.verdicts],
    }


def _case(verdict: CaseVerdict) -> dict[str, object]:
    timing = timing_of(verdict)
    dtype = re.search(r"(\w+)\[", verdict.inputs)
    return {
        "case": int(verdict.name) - 1,  # upstream counts from 0
        "shape": verdict.reduced_to or verdict.inputs,
        "reduced_from": verdict.inputs if verdict.reduced_to else None,
        "dtype": dtype[1] if dtype else None,
        "asc_us": timing.time_us if timing else None,
        "asc_error": verdict.failure.message if verdict.failure else None,
        **dict.fromkeys(["ref_us", "speedup", "ref_error", "ref_prof_dir", "asc_prof_dir"]),
        "roofline_us": timing.roofline_us if timing else None,
        "bottleneck": timing.bottleneck if timing else None,
        **({"skipped": "empty_tensor"} if verdict.status == "passed" and not verdict.kernels else {}),
    }
