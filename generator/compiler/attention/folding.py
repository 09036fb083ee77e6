"""Works out what is left of a score once some of its parts are known."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from generator.compiler.ir import COMPARISONS, Const, Expr, Op, lift, walk

MASKED = lift(-math.inf, "float32")

_EXACT: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*COMPARISONS, "neg", "abs")},
    "not": operator.not_,
}
# On small whole numbers and infinities, which are what masks are made of, these too are the same in every dtype.
_EXACT_ON_MASKS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    **dict.fromkeys(("cast", "round_to_float16", "round_to_bfloat16"), operator.pos),
}


def folded(root: Expr, known: Mapping[Expr, Expr]) -> Expr:
    done = dict(known)
    for node in walk([root]):
        if node not in done:
            rebuilt = node.with_operands(tuple(done[operand] for operand in node.operands))
            done[node] = _operation(rebuilt) if isinstance(rebuilt, Op) else rebuilt
    return done[root]


def _operation(node: Op) -> Expr:
    numbers = [arg.value for arg in node.args if isinstance(arg, Const)]
    if len(numbers) == len(node.args):
        if node.name in _EXACT and (node.name in COMPARISONS or node.dtype in ("bool", "float32")):
            return lift(_EXACT[node.name](*numbers), node.dtype)
        of_masks = node.dtype == "float32" and all(abs(number) in (0, 1, math.inf) for number in numbers)
        if of_masks and node.name in _EXACT_ON_MASKS:
            return lift(_EXACT_ON_MASKS[node.name](*numbers), node.dtype)
    match node:
        case Op("select", (Const(condition), chosen, otherwise)):
            return chosen if condition else otherwise
        case Op("and" | "or" as name, (Const(truth) as fixed, other) | (other, Const(truth) as fixed), "bool"):
            return other if truth == (name == "and") else fixed
        case Op("add", (Const(0), other) | (other, Const(0))):
            return other
        case Op("add", args) if MASKED in args:
            return MASKED
        case Op("mul" | "div", (masked, Const(factor))) if masked is MASKED and 0 < factor < math.inf:
            return MASKED
    return node
