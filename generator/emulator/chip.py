"""The Ascend 950PR's figures. Times are in cycles unless named otherwise. docs/timing.md gives the source of each."""

from typing import NamedTuple

from generator.contract import TimedPipe
from generator.emulator.kernel import Memory, Route

KIB = 1024
CUBE_CORES = 32  # each with two Vector cores
CYCLES_PER_US = 1650
LAUNCH_US, BLOCK_US = 1.2, 0.0148  # fitted

CAPACITY: dict[Memory, int] = {"UB": 248 * KIB, "L1": 512 * KIB, "L0A": 64 * KIB, "L0B": 64 * KIB, "L0C": 256 * KIB}
CAPACITY |= {"L0A_MX": 4 * KIB, "L0B_MX": 4 * KIB, "SS": 3 * KIB}
SIMT_UB_CAPACITY = 216 * KIB

HBM_BYTES_PER_US = 1.6e6
L2_BYTES_PER_US = 5.2e6
L2_BYTES = 128 * KIB * KIB
LINE_BYTES = 128

PIPES: tuple[TimedPipe, ...] = ("Scalar", "Vector", "Cube", "MTE1", "MTE2", "MTE3", "FixPipe")  # as in machine.h
QUEUE_DEPTH = 32  # assumed
CROSS_CORE_LATENCY = 50  # assumed

SCALAR_ISSUE = 2  # operators a cycle; assumed
SCALAR_ACCESS = 9  # fitted
SCALAR_MISS = 90  # assumed
SLOW_OPERATION = 8  # instructions for a division or a special function, in scalar and SIMT code; fitted

VECTOR_LATENCY = 7  # from one instruction to another that needs its result
SIMD_ROUTES: tuple[Route, ...] = ("simd_compute", "simd_load", "simd_store")
SIMD_ISSUE, SIMD_LOADS = 2, 2  # a cycle; a store takes a cycle that could have served loads
SIMD_WINDOW = 64  # instructions that can run out of order
SIMD_START = 35  # fitted
SIMD_BARRIER = SIMD_START  # assumed

WARP_LANES = 32
SIMT_START = 200  # assumed
SIMT_REQUEST = 3  # for each line that a warp's access reaches; fitted
SIMT_GM_LATENCY = 190  # fitted


class Cost(NamedTuple):
    """One core's cost of a copy or a multiplication."""

    label: str
    per_cycle: float  # bytes or Cube operations
    latency: int  # from the end of the transfer to its completion
    interval: int = 0  # the fewest cycles from one instruction to the next


COSTS: dict[Route, Cost] = {
    "gm_to_ub": Cost("GM to UB", 50, 90, 40),
    "ub_to_gm": Cost("UB to GM", 57.5, 180, 10),
    "ub_to_l1": Cost("UB to L1", 128, 43),
    "gm_to_l1": Cost("GM to L1", 100, 190, 64),
    "l1_fill": Cost("Fill L1", 256, 5),
    "l1_to_l0": Cost("L1 to L0", 256, 5, 3),
    "l0c_to_gm": Cost("L0C to GM", 128, 200, 2),
    "l0c_to_ub": Cost("L0C to UB", 128, 55, 2),
    "cube_8bit": Cost("8-bit matmul", 16384, 8),
    "cube_16bit": Cost("16-bit matmul", 8192, 8),
    "cube_hf32": Cost("HF32 matmul", 4096, 67),
    "cube_float32": Cost("float32 matmul", 512, 67),
}
