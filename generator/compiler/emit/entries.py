"""What a sort moves: 64 bits, with an integer key that orders as the value does above the element's index.

Entries are therefore distinct, and the same kernels sort them for all dtypes. An int64 leaves no room, so its entry is
only the index.
"""

from collections.abc import Mapping

from generator.compiler.emit.frame import Frame
from generator.compiler.emit.items import frame_for, write
from generator.compiler.ir import FLOATS, Buffer
from generator.compiler.ordering import Sort, lines_of


def entries_frame(
    sort: Sort,
    stem: str,
    entries: Buffer,
    notes: Mapping[str, str],
    with_x: bool = True,
) -> Frame:
    frame = frame_for(stem, "sort", sort, **notes)
    frame.tensor(
        "entries",
        entries,
        dict(zip(("2", "outer", "inner", "length"), entries.shape, strict=True)),
    )
    if with_x:
        frame.tensor("x", sort.reads[0], lines_of(sort.reads[0], sort.dim))
    return frame


def is_wide(sort: Sort) -> bool:
    return sort.reads[0].dtype == "int64"


def key_of(sort: Sort, entry: str) -> str:
    return f"(x[row, {entry}, col] ^ flip)" if is_wide(sort) else entry


def pack(frame: Frame, sort: Sort) -> None:
    """Makes `entry` of the element at `position`."""
    if is_wide(sort):
        return frame.let("entry", "position")
    if sort.reads[0].dtype in FLOATS:
        write(
            frame,
            """
            value = var(T.float32(x[row, position, col]), "float32")
            size = var(T.int64(T.reinterpret(value, "int32")) & 0x7FFFFFFF)
            key = var(T.Select(T.isnan(value), T.int64(0x7FC00000), T.Select(value < 0, -size, size)))
            """,
        )
    else:
        frame.let("key", "T.int64(x[row, position, col])")
    return frame.let("entry", "(key ^ flip) * 2**32 + position")


def unpack(frame: Frame, sort: Sort, target: str) -> None:
    """Makes `index` of `entry`, and stores its value. The key gives most values back without a scattered load."""
    dtype, code = sort.reads[0].dtype, frame.code
    frame.let("index", "entry & T.int64(2**32 - 1)")
    if is_wide(sort):
        return code.line(f"{target} = x[row, index, col]")
    frame.let("key", "(entry >> 32) ^ flip")
    if dtype not in FLOATS:
        return code.line(f"{target} = T.{dtype}(key)")
    return write(
        frame,
        f"""
        if T.Or(key == 0, key == 0x7FC00000):  # a zero's sign and a NaN's bits are not in the key
            {target} = x[row, index, col]
        else:
            bits = var(T.int32(T.Select(key < 0, -key - 2**31, key)), "int32")
            {target} = T.{dtype}(T.reinterpret(bits, "float32"))
        """,
    )
