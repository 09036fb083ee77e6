"""Index arithmetic that strides cannot express, turned into integer operations that a thread can run."""

from collections.abc import Collection
from functools import cache, partial, reduce

import sympy
from sympy.core.function import Application
from torch.utils._sympy import functions as sizes

from generator.compiler.indices import ZERO, Clamp, Digit, Size, axes_of
from generator.compiler.ir import Expr, Position, Window, apply, integer

_OPERATIONS = {
    "add": (sympy.Add,),
    "mul": (sympy.Mul,),
    "floordiv": (sizes.FloorDiv,),
    "mod": (sizes.Mod, sizes.PythonMod, sympy.Mod),
    "max": (sizes.Max, sympy.Max),
    "min": (sizes.Min, sympy.Min),
}


def is_strided(index: Size, counters: Collection[sympy.Symbol] = ()) -> bool:
    """Whether `index` is an offset plus a forward stride for each axis, none of them one of `counters`."""
    axes = axes_of(index)
    if not axes.isdisjoint(counters) or any(axes_of(call) for call in index.atoms(Application)):
        return False
    expanded = sympy.expand(index)
    if any(axes_of(power) for power in expanded.atoms(sympy.Pow)):
        return False
    strides = (expanded.coeff(axis) for axis in axes_of(expanded))
    return not any(stride.is_nonpositive or axes_of(stride) for stride in strides)


def computed(index: Size, whole_strides: bool = False) -> Expr:
    """`index` as operations on single axes and on the host's numbers. `whole_strides` leaves strided sums intact."""
    axes, part = axes_of(index), partial(computed, whole_strides=whole_strides)
    if not axes or index.is_Symbol or (whole_strides and is_strided(index)):
        return integer(index)
    if isinstance(index, Digit):
        flat, stride, extent, total = index.args
        quotient = part(flat) if stride == 1 else apply("floordiv", part(flat), stride)
        return quotient if stride * extent == total else apply("mod", quotient, extent)
    if isinstance(index, Clamp):
        return apply("min", apply("max", part(index.args[0]), 0), index.args[1] - 1)
    if index.is_Pow:
        return reduce(partial(apply, "mul"), [part(index.base)] * int(index.exp))
    operands = list(index.args)
    if index.is_Add or index.is_Mul:
        # The host works out all that no axis changes. Sorting by name keeps equal kernels' texts equal.
        fixed, moving = index.as_independent(*axes, as_Add=index.is_Add)
        operands = sorted(index.func.make_args(moving), key=str) + [fixed] * (fixed != index.func.identity)
    name = next(name for name, kinds in _OPERATIONS.items() if isinstance(index, kinds))
    return reduce(partial(apply, name), map(part, operands))


@cache
def free_axes(node: Expr) -> frozenset[sympy.Symbol]:
    """The axes that `node` takes as values, apart from the counters of its own windows."""
    own = axes_of(node.value if isinstance(node, Position) else ZERO)
    bound = node.counters if isinstance(node, Window) else ()
    return frozenset(own.union(*map(free_axes, node.operands))).difference(bound)
