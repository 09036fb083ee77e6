"""What a worker's administrator decides about its containers. No request has a say in any of it."""

import math
import os
from dataclasses import dataclass
from typing import Self

from generator.sandbox.job import GIB


@dataclass(frozen=True)
class ContainerSettings:
    image: str
    npu_image: str | None = None  # for runs that hold an NPU, where that is another image
    memory_bytes: int = 16 * GIB
    disk_bytes: int = 64 * GIB
    processes: int = 2048  # threads count too
    seconds: float = 2 * 3600

    @classmethod
    def from_environment(cls) -> Self | None:
        """None for a worker that uses no containers. Raises ValueError."""
        image, npu_image = (os.environ.get(f"OPWRIGHT_{name}_IMAGE", "").strip() for name in ("RUNNER", "NPU_RUNNER"))
        if not image and not npu_image:
            return None
        return cls(
            image or npu_image,
            npu_image or None,
            memory_bytes=_limit("MEMORY_GIB", GIB, cls.memory_bytes),
            disk_bytes=_limit("DISK_GIB", GIB, cls.disk_bytes),
            processes=_limit("PROCESSES", 1, cls.processes),
            seconds=_limit("MINUTES", 60, cls.seconds),
        )


def _limit(name: str, unit: int, default: float) -> int:
    variable = f"OPWRIGHT_RUNNER_{name}"
    text = os.environ.get(variable, "").strip()
    try:
        number = float(text) if text else default / unit
    except ValueError:
        number = math.nan
    # An engine takes 0 and less to mean that there is no limit.
    if not 0 < number < 10**6:
        raise ValueError(f"{variable} must be a number above 0 and below a million, without a unit, not {text!r}.")
    return math.ceil(number * unit)
