"""The chip has no float64. Such a tensor is computed in float32, and read and written as its 64 bits."""

from generator.compiler.ir import Buffer, Expr, Value, apply, convert, select
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder

_SPARE_BITS = 52 - 23  # of the fraction
_REBIAS = (1023 - 127) << 52
_INFINITY, _WIDE_INFINITY, _LEAST_NORMAL = 0xFF << 23, 0x7FF << 52, 1 << 23


def narrowed(builder: Builder, bits: Buffer) -> Buffer:
    """Rounded to the nearest float32. What is too small for a normal one becomes zero."""

    def element(wide: Expr) -> Expr:
        size = apply("and", wide, 2**63 - 1)
        rounded = apply("shift_right", size - (_REBIAS - (1 << _SPARE_BITS - 1)), _SPARE_BITS)
        finite = select(rounded < _LEAST_NORMAL, 0, apply("min", rounded, _INFINITY), "int64")
        value = f.from_bits(convert(_choose(size > _WIDE_INFINITY, _INFINITY + (1 << 22), finite), "int32"))
        return select(wide < 0, -value, value)

    return builder.map(bits.shape, "float32", lambda at: element(bits.at(at)))


def widened(builder: Builder, x: Buffer) -> Buffer:
    def element(value: Expr) -> Expr:
        bits = convert(f.bits(value), "int64")
        size = apply("and", bits, 2**31 - 1)
        moved = apply("shift_left", size, _SPARE_BITS)
        wide = _choose(size < _INFINITY, moved + _REBIAS, apply("or", moved, _WIDE_INFINITY))
        sign = apply("shift_left", apply("shift_right", bits, 31), 63)
        return apply("or", _choose(size < _LEAST_NORMAL, 0, wide), sign)

    return builder.map(x.shape, "int64", lambda at: element(x.at(at)))


def _choose(condition: Expr, chosen: Value, otherwise: Value) -> Expr:
    return select(condition, chosen, otherwise, "int64")
