"""The routines that take one kernel with a thread for each element: searches, expansions, permutations and checks."""

import sympy

from generator.compiler.emit.frame import Frame, Planning, planner
from generator.compiler.emit.items import each_item, frame_for, write
from generator.compiler.indices import product
from generator.compiler.ir import FLOATS
from generator.compiler.ordering import Expand, Require, Search, Unsort

NOTES = {"Tiling": "An item is one element.", "Tails": "A thread past the last element does nothing."}
OUTPUT_SIZE = (
    "A scan sums how often each element is kept. The host reads its last sum back and allocates exactly that many "
    "positions, which this kernel writes. A size that was given beforehand is checked instead."
)


@planner(Search)
def search(routine: Search, planning: Planning) -> list[list[Frame]]:
    (table, values), (found,) = routine.reads, routine.writes
    frame = frame_for("search", "sort", routine, **NOTES, Ordering="Each thread bisects its value's sorted row.")
    rows, dtype = product(table.shape[:-1]), "float32" if table.dtype in FLOATS else "int64"
    shape = {"rows": rows, "cols": values.shape[-1] if len(table.shape) > 1 else product(values.shape)}
    frame.tensor("table", table, {"rows": rows, "length": table.shape[-1]})
    frame.tensor("x", values, shape)
    frame.tensor("out", found, shape)
    with each_item(frame, "Each thread bisects a sorted row for one value.", {"row": "rows", "col": "cols"}):
        write(
            frame,
            f"""
            value = var(T.{dtype}(x[row, col]), "{dtype}")
            low = var(0)
            high = var(length)
            while low < high:
                middle = var((low + high) >> 1)
                if T.{dtype}(table[row, middle]) {">" if routine.right else ">="} value:
                    high = middle
                else:
                    low = middle + 1
            out[row, col] = T.{found.dtype}(low)
            """,
        )
    return [[frame]]


@planner(Expand)
def expand(routine: Expand, planning: Planning) -> list[list[Frame]]:
    (ends,), (found,) = routine.reads, routine.writes
    frame = frame_for("expand", "compaction", routine, **NOTES, Output_size=OUTPUT_SIZE)
    frame.needed = ends.shape[0] > 0
    frame.tensor("ends", ends, {"length": ends.shape[0]})
    frame.tensor("out", found, {"total": found.shape[0]})
    with each_item(frame, "Each thread writes one position as often as it is kept.", {"position": "length"}):
        write(
            frame,
            """
            start = var(T.if_then_else(position > 0, ends[position - 1], T.int64(0)))
            end = var(ends[position])
            require(T.And(0 <= start, start <= end), "repeats cannot be negative")
            fits = T.Select(position == length - 1, end == total, end <= total)
            require(fits, "the number of kept elements is not the size that the model expects")
            for place in T.serial(start, end):
                out[place] = position
            """,
        )
    return [[frame]]


@planner(Unsort)
def unsort(routine: Unsort, planning: Planning) -> list[list[Frame]]:
    frame = frame_for("unsort", "sort", routine, **NOTES)
    for name, buffer in zip(("values", "order", "out"), (*routine.reads, *routine.writes), strict=True):
        frame.tensor(name, buffer, {"length": product(buffer.shape)})
    with each_item(frame, "Each thread puts one value back where it was before the sort.", {"position": "length"}):
        frame.code.line("out[order[position]] = values[position]")
    return [[frame]]


@planner(Require)
def require(routine: Require, planning: Planning) -> list[list[Frame]]:
    frame = frame_for("check", "simt", routine, **NOTES)
    frame.needed = sympy.true
    frame.tensor("x", routine.reads[0], {"1": sympy.S.One})
    frame.scalar("expected", routine.expected)
    with each_item(frame, "One thread tests what the model asserts.", {"position": "1"}):
        frame.code.line(
            f"require(T.int64(x[position]) == expected, {f'the assertion at {routine.origin.place} fails'!r})"
        )
    return [[frame]]
