"""Takes causal and sliding-window masks out of a score, as bounds on the keys that each query sees."""

from dataclasses import dataclass, replace

import sympy

from generator.compiler.attention.folding import MASKED, folded
from generator.compiler.indices import Size, axes_of
from generator.compiler.ir import Axis, Const, Expr, Op, Position, Scalar, lift, walk

STEEPEST = 1024  # keys by which a bound may move from one query to the next


@dataclass(frozen=True)
class Band:
    """`score` holds for the keys in `[first, end)`; the others are masked."""

    score: Expr
    first: Size | None = None
    end: Size | None = None


def band_of(score: Expr, keys: Axis) -> Band:
    band = Band(score)
    for test in walk([score]):
        if not (threshold := _threshold(test, keys)):
            continue
        bound, holds_below = threshold
        below, above = (folded(band.score, {test: lift(truth, "bool")}) for truth in (holds_below, not holds_below))
        if above is MASKED and below is not MASKED and band.end is None:
            band = replace(band, score=below, end=bound)
        elif below is MASKED and above is not MASKED and band.first is None:
            band = replace(band, score=above, first=bound)
    return band


def _threshold(test: Expr, keys: Axis) -> tuple[Size, bool] | None:
    """The key at which a comparison of positions changes, and whether it holds for the keys before that one."""
    if not isinstance(test, Op) or test.name not in ("lt", "le", "gt", "ge"):
        return None
    left, right = map(linear, test.args if test.name in ("lt", "le") else test.args[::-1])
    if left is None or right is None:
        return None
    excess = sympy.expand(left - right - int(test.name in ("le", "ge")))  # the test is `excess < 0`
    slopes = [excess.diff(symbol) for symbol in axes_of(excess)]
    if not all(slope.is_Integer and abs(slope) <= STEEPEST for slope in slopes):
        return None
    slope = excess.coeff(keys.symbol)
    return {1: (keys.symbol - excess, True), -1: (keys.symbol + excess + 1, False)}.get(slope)


def linear(node: Expr) -> Size | None:
    """Arithmetic on positions and sizes as an index expression."""
    if node.dtype != "int64":
        return None
    if isinstance(node, Const | Scalar | Position):
        index = sympy.sympify(node.value)
        return index if index.is_polynomial(*axes_of(index)) or not axes_of(index) else None
    parts = [linear(operand) for operand in node.operands]
    match node, [part for part in parts if part is not None and None not in parts]:
        case Op("add"), [left, right]:
            return left + right
        case Op("sub"), [left, right]:
            return left - right
        case Op("mul"), [left, right]:
            return left * right
        case Op("neg"), [operand]:
            return -operand
    return None
