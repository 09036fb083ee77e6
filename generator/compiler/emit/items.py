"""The frame that SIMT routines share: work is cut into items, and each thread takes whole items."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from textwrap import dedent
from typing import Any

from generator.compiler.emit.frame import Frame
from generator.compiler.routines import Routine
from generator.compiler.schedule import VECTOR_CORES
from generator.contract import Schedule

THREADS, WARP = 256, 32
DEALING = "Warps of 32 neighbouring items are dealt to the cores in turn, so that even a few items use many cores."


def frame_for(stem: str, form: Any, routine: Routine, **notes: str) -> Frame:
    frame = Frame(stem, Schedule(form, (THREADS,), VECTOR_CORES, 1), routine)
    frame.notes = {title.replace("_", " "): text for title, text in notes.items()}
    frame.notes["Tiling"] = f"{notes['Tiling']} {DEALING}"
    return frame


@contextmanager
def each_item(
    frame: Frame, summary: str, digits: Mapping[str, str], sizes: Mapping[str, str] = {}, **constants: int
) -> Iterator[None]:
    """The body runs once for each value of the `digits`, of which the last moves fastest. `sizes` may count them."""
    code, constants = frame.code, {"CORES": VECTOR_CORES, "THREADS": THREADS, "WARP": WARP, **constants}
    with (
        frame.function(summary, constants, checked=False),
        code.block("with T.Kernel(CORES) as core:"),
        code.detail("with T.SimtVF(threads=THREADS):", "Each thread takes every (CORES * THREADS)th item."),
    ):
        for name, value in {**sizes, "items": " * ".join(digits.values())}.items():
            frame.work_out(name, value)
        frame.let("thread", "T.get_thread_binding()")
        frame.let("first", "(T.truncdiv(thread, WARP) * CORES + core) * WARP + T.truncmod(thread, WARP)")
        with code.block("for step in T.serial(T.ceildiv(items - first, CORES * THREADS)):"):
            frame.let("item", "first + step * (CORES * THREADS)")
            frame.decode("item", [(name, count, "1") for name, count in digits.items()])
            yield


def write(frame: Frame, text: str) -> None:
    for line in dedent(text).strip("\n").splitlines():
        frame.code.line(line)
