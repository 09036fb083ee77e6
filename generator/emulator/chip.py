"""The Ascend 950PR's figures. docs/emulator.md gives the source of each."""

from typing import NamedTuple

from generator.emulator.kernel import Memory, Route

KIB = 1024
CUBE_CORES = 32  # each with two Vector cores
CYCLES_PER_US = 1650
HBM_BYTES_PER_US = 1.6e6
LAUNCH_US = 2.0

CAPACITY: dict[Memory, int] = {"UB": 248 * KIB, "L1": 512 * KIB, "L0A": 64 * KIB, "L0B": 64 * KIB, "L0C": 256 * KIB}
CAPACITY |= {"L0A_MX": 4 * KIB, "L0B_MX": 4 * KIB, "SS": 3 * KIB}
SIMT_UB_CAPACITY = 216 * KIB


class Cost(NamedTuple):
    """One core's cost on a route. Routes on one pipe take turns, and different pipes overlap."""

    pipe: str
    per_cycle: float  # bytes, Cube operations or SIMD issue slots
    latency: int = 0  # cycles from the end of an instruction's transfer to its completion
    interval: float = 0  # the fewest cycles from one instruction to the next
    in_global_memory: bool = False


COSTS: dict[Route, Cost] = {
    "gm_to_ub": Cost("MTE2", 50, 90, 13, in_global_memory=True),
    "ub_to_gm": Cost("MTE3", 57.5, 180, 10, in_global_memory=True),
    "ub_to_l1": Cost("MTE3", 128, 43),
    "gm_to_l1": Cost("MTE2", 100, 190, 64, in_global_memory=True),
    "l1_fill": Cost("MTE2", 256, 5),
    "l1_to_l0": Cost("MTE1", 256, 5, 3),
    "l0c_to_gm": Cost("FixPipe", 128, 200, 2, in_global_memory=True),
    "l0c_to_ub": Cost("FixPipe", 128, 55, 2),
    "cube_8bit": Cost("Cube", 16384, 8),
    "cube_16bit": Cost("Cube", 8192, 8),
    "cube_hf32": Cost("Cube", 4096, 67),
    "cube_float32": Cost("Cube", 512, 67),
    "simd_compute": Cost("Vector", 2),
    "simd_load": Cost("Vector loads", 2),
    "simd_store": Cost("Vector stores", 1),
    "simt_gm": Cost("SIMT", 50, 90, 1 / 32, in_global_memory=True),
    "simt_ub": Cost("SIMT", 256, 0, 1 / 32),
    "scalar_gm": Cost("Scalar", 8, 0, 90, in_global_memory=True),
}
