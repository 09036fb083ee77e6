"""An Ascend NPU through torch_npu, timed by the vendor's profiler."""

import csv
import ctypes
import importlib
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import torch

from generator.contract import Failure, FailureError, FailureKind
from generator.devices.accelerator import Accelerator, Call, ProfilerError

SUMMARIES = "mindstudio_profiler_output/op_summary*.csv"
START, DURATION = "Task Start Time(us)", "Task Duration(us)"
ERROR_CODE = re.compile(r"(?:error code is|aclError):? ?(\d+)")  # torch_npu's words, and the launcher's
# From CANN's rt_error_codes.h. Any other error is the runtime's own, and says nothing about the kernel.
ERROR_CODES: dict[str, FailureKind] = {
    **dict.fromkeys(["507015", "507016", "507035", "507036"], "device_fault"),
    **dict.fromkeys(["507014", "507034", "507046", "107020"], "device_hang"),
    "207001": "memory",
}


class Npu(Accelerator):
    def __init__(self, patience: float) -> None:
        try:
            self._profiler = importlib.import_module("torch_npu").profiler
            super().__init__("npu", patience)
        except (ImportError, OSError, RuntimeError) as error:
            message = (
                f"torch_npu cannot open the device: {error}. It needs CANN's set_env.sh to be sourced, and the CPU "
                f"build of the torch release that it was made for; this is torch {torch.__version__}."
            )
            raise FailureError(Failure("B", "environment", message)) from error

    def stream(self) -> int:
        return self.module.current_stream().npu_stream

    def flush_cache(self) -> None:
        try:
            status = ctypes.CDLL("libascendcl.so").aclrtDeviceL2CacheFlush(None)
        except (OSError, AttributeError) as error:
            raise ProfilerError(f"This CANN cannot flush the L2 cache: {error}") from error
        if status:
            raise ProfilerError(f"aclrtDeviceL2CacheFlush failed with error {status}.")

    def profile(self, work: Call, folder: Path) -> list[float]:
        profiler = self._profiler
        # torch_npu's own analysis would only copy these columns from msprof's export, in a pool of processes.
        with profiler.profile(
            activities=[profiler.ProfilerActivity.NPU],
            on_trace_ready=profiler.tensorboard_trace_handler(str(folder), analyse_flag=False),
            experimental_config=profiler._ExperimentalConfig(profiler_level=profiler.ProfilerLevel.Level1),
        ):
            work()
        return read_durations(_export(folder))

    def kind_of(self, error: str) -> FailureKind:
        codes = (code for code in ERROR_CODE.findall(error) if code in ERROR_CODES)
        return ERROR_CODES.get(next(codes, ""), "environment")


def read_durations(summaries: list[Path]) -> list[float]:
    """A long summary comes in slices, and its rows need not be in the order of time."""
    rows = [row for path in summaries for row in csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())]
    try:
        return [float(row[DURATION]) for row in sorted(rows, key=lambda row: Decimal(row[START]))]
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise ProfilerError(f"msprof's summary has no usable {START!r} and {DURATION!r}.") from error


def _export(folder: Path) -> list[Path]:
    recording = next(folder.glob("*_ascend_pt/PROF_*"), None)
    if recording is None:  # torch_npu's profiler prints its errors and raises none
        raise ProfilerError("torch_npu's profiler recorded nothing; the phase's log may say why.")
    try:
        subprocess.run(["msprof", "--export=on", f"--output={recording}"], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ProfilerError(f"msprof could not export the profile: {error}") from error
    return sorted(recording.glob(SUMMARIES))
