"""A merge sort that every thread shares, whatever the number of lines. For a top-k, no run grows past k."""

import sympy

from generator.compiler.emit import radix
from generator.compiler.emit.entries import entries_frame, is_wide, key_of, pack, unpack
from generator.compiler.emit.frame import Frame, Planning, planner
from generator.compiler.emit.items import each_item, write
from generator.compiler.indices import Size
from generator.compiler.ir import Buffer
from generator.compiler.names import python
from generator.compiler.ordering import Sort, lines_of
from generator.compiler.sizes import Doublings

RUN = 32  # entries that a thread sorts by itself
PIECE = 128  # entries that a thread merges
NOTES = {
    "Tiling": f"An item is a run of {RUN} elements to sort, a piece of {PIECE} entries to merge, or a result to store.",
    "Tails": "A line's last run is shorter, and a run without a partner is copied.",
    "Ordering": (
        "Threads sort short runs by insertion. Each merge pass doubles the runs' length, between the two halves of a "
        "workspace; a thread finds where its piece begins in both runs by bisection. Only as many entries of a run are "
        "kept as the result needs. Equal values stay in their order, in either direction, and NaN is the largest value."
    ),
}


@planner(Sort)
def plan(sort: Sort, planning: Planning) -> list[list[Frame]]:
    sizes = lines_of(sort.reads[0], sort.dim)
    entries = planning.scratch("entries", (2, sizes["outer"], sizes["inner"], sizes["length"]), "int64")
    number = sympy.Symbol(planning.names.fresh("merge_pass"), integer=True, nonnegative=True)
    length = sizes["length"]
    runs, merge, results = (
        _runs(sort, entries),
        _merge(sort, entries, number),
        _results(sort, entries, Doublings(length, RUN)),
    )
    if sort.writes[0].shape != sort.reads[0].shape or length.xreplace(planning.hints) < radix.SHORTEST:
        return [[runs], [merge], [results]]
    by_bytes, after_bytes = (
        list(radix.by_bytes(sort, entries, planning)),
        _results(sort, entries, radix.passes(sort)),
    )
    if sizes["outer"] * sizes["inner"] == 1:  # one line is soon sorted in this way too, however short it is
        return [[runs], *([frame] for frame in by_bytes), [after_bytes]]
    after_bytes.when = is_long = length >= radix.SHORTEST
    merge.needed &= ~is_long
    for frame in by_bytes:
        frame.needed &= is_long
    return [[runs], [merge], *([frame] for frame in by_bytes), [after_bytes, results]]


def _settings(frame: Frame, sort: Sort, with_flip: bool = True) -> None:
    frame.scalar("keep", lines_of(sort.writes[0], sort.dim)["length"])
    if with_flip:
        frame.scalar("flip", -int(sort.descending))  # all ones reverses the order of the keys


def _runs(sort: Sort, entries: Buffer) -> Frame:
    frame = entries_frame(sort, "sort_runs", entries, NOTES)
    _settings(frame, sort)
    digits = {"row": "outer", "run": "ceil_div(length, RUN)", "col": "inner"}
    with each_item(frame, "Each thread sorts one short run by insertion.", digits, RUN=RUN):
        frame.code.line('ranked = T.alloc_local((RUN,), "int64")')
        frame.let("taken", "T.min(length - run * RUN, RUN)")
        with frame.code.block("for done in T.serial(taken):"):
            frame.let("position", "run * RUN + done")
            pack(frame, sort)
            write(
                frame,
                f"""
                place = var(done)
                ranked[place] = entry
                while T.if_then_else(place > 0, {key_of(sort, "entry")} < {key_of(sort, "ranked[place - 1]")}, False):
                    ranked[place] = ranked[place - 1]
                    place = place - 1
                ranked[place] = entry
                """,
            )
        with frame.code.block("for rank in T.serial(T.min(taken, keep)):"):
            frame.code.line("entries[0, row, col, run * RUN + rank] = ranked[rank]")
    return frame


def _merge(sort: Sort, entries: Buffer, number: sympy.Symbol) -> Frame:
    frame, length = (
        entries_frame(sort, "sort_merge", entries, NOTES, with_x=is_wide(sort)),
        entries.shape[-1],
    )
    frame.dtype, frame.needed = "int64", frame.needed & (length > RUN)
    frame.repeat = number, f"range({python(Doublings(length, RUN))})"
    _settings(frame, sort, with_flip=is_wide(sort))
    frame.scalar("number", number)
    sizes = {
        "run": "T.int64(RUN) << number",
        "side": "number & 1",
        "merged": "T.min(T.min(2 * run, length), keep)",
    }
    digits = {
        "row": "outer",
        "col": "inner",
        "pair": "ceil_div(length, 2 * run)",
        "piece": "ceil_div(merged, PIECE)",
    }
    with each_item(
        frame,
        "Each thread writes one piece of the merger of two runs.",
        digits,
        sizes,
        RUN=RUN,
        PIECE=PIECE,
    ):
        write(
            frame,
            """
            start = var(pair * 2 * run)
            lefts = var(T.min(T.min(length - start, run), keep))
            rights = var(T.max(T.min(T.min(length - start - run, run), keep), 0))
            done = var(piece * PIECE)
            """,
        )
        with frame.code.block("if done < lefts + rights:"):
            _merge_piece(frame, sort)
    return frame


def _merge_piece(frame: Frame, sort: Sort) -> None:
    def key(position: str) -> str:
        return key_of(sort, f"entries[side, row, col, {position}]")

    write(
        frame,
        f"""
        # How many of the entries before this piece come from the left run.
        left = var(T.max(done - rights, 0))
        most = var(T.min(done, lefts))
        while left < most:
            middle = var((left + most) >> 1)
            if {key("start + run + done - middle - 1")} < {key("start + middle")}:
                most = middle
            else:
                left = middle + 1
        right = var(done - left)
        left_head = var(entries[side, row, col, start + T.min(left, lefts - 1)])
        right_head = var(T.if_then_else(right < rights, entries[side, row, col, start + run + right], left_head))
        for rank in T.serial(done, T.min(done + PIECE, T.min(lefts + rights, keep))):
            if T.Or(left == lefts, T.And(right < rights, {key_of(sort, "right_head")} < {key_of(sort, "left_head")})):
                entries[1 - side, row, col, start + rank] = right_head
                right = right + 1
                if right < rights:
                    right_head = entries[side, row, col, start + run + right]
            else:
                entries[1 - side, row, col, start + rank] = left_head
                left = left + 1
                if left < lefts:
                    left_head = entries[side, row, col, start + left]
        """,
    )


def _results(sort: Sort, entries: Buffer, passes: Size | int) -> Frame:
    frame = entries_frame(sort, "sort_results", entries, NOTES)
    shape = dict(
        zip(
            ("outer", "keep", "inner"),
            lines_of(sort.writes[0], sort.dim).values(),
            strict=True,
        )
    )
    for name, buffer in zip(("values", "indices"), sort.writes, strict=True):
        frame.tensor(name, buffer, shape)
    frame.scalar("side", passes % 2)
    frame.scalar("flip", -int(sort.descending))
    with each_item(
        frame,
        "Each thread stores one result.",
        {"row": "outer", "rank": "keep", "col": "inner"},
    ):
        frame.let("entry", "entries[side, row, col, rank]")
        unpack(frame, sort, "values[row, rank, col]")
        frame.code.line("indices[row, rank, col] = index")
    return frame
