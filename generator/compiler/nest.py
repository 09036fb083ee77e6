"""One kernel's loops: a fused expression whose every access is an offset and one stride per loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy

from generator.compiler.ir import (
    ONE,
    ZERO,
    Axis,
    Buffer,
    Digit,
    Expr,
    Load,
    Origin,
    Reduce,
    Size,
    Stage,
    dense_strides,
    flatten,
    product,
    rewrite,
    same,
    substitute,
    walk,
)


@dataclass(frozen=True)
class Loop:
    number: int
    extent: Size
    reduced: bool


@dataclass(frozen=True)
class View:
    """How the loops walk a buffer. A loop that it is broadcast along has no step."""

    buffer: Buffer
    offset: Size
    steps: tuple[tuple[Loop, Size], ...]
    lookup: tuple[Size, Size] | None = None  # the extent and stride of a position that is read from data

    def stride(self, loop: Loop | None) -> Size:
        return next((stride for each, stride in self.steps if each == loop), ZERO)

    @property
    def loops(self) -> list[Loop]:
        return [loop for loop, _ in self.steps]

    @property
    def moves_with_reduction(self) -> bool:
        return any(loop.reduced for loop in self.loops)


@dataclass(frozen=True)
class Nest:
    """Every reduction runs over all the reduced loops. The output may run over them again, as a softmax's does."""

    loops: tuple[Loop, ...]
    output: View
    body: Expr
    views: dict[Load, View]
    origin: Origin

    @property
    def kept(self) -> list[Loop]:
        return [loop for loop in self.loops if not loop.reduced]

    @property
    def reduced(self) -> list[Loop]:
        return [loop for loop in self.loops if loop.reduced]

    @property
    def inputs(self) -> list[View]:
        return list(dict.fromkeys(self.views.values()))

    @property
    def reductions(self) -> list[Reduce]:
        return [node for node in walk([self.body]) if isinstance(node, Reduce)]

    @property
    def passes(self) -> list[list[Reduce]]:
        """The reductions, grouped so that each group needs only the results of earlier groups."""
        level: dict[Reduce, int] = {}
        for reduction in self.reductions:
            level[reduction] = max(
                (level[each] + 1 for each in own_leaves([reduction.body]) if each in level), default=0
            )  # type: ignore[index]
        return [[each for each in level if level[each] == number] for number in sorted(set(level.values()))]

    def views_read(self, roots: Sequence[Expr]) -> list[View]:
        """What `roots` load themselves, outside any reduction."""
        return list(dict.fromkeys(self.views[node] for node in own_leaves(roots) if isinstance(node, Load)))


def own_leaves(roots: Sequence[Expr]) -> list[Expr]:
    nodes = walk(roots, lambda node: () if isinstance(node, Reduce) else node.operands)
    return [node for node in nodes if isinstance(node, Load | Reduce)]


def build_nest(stage: Stage, body: Expr) -> Nest | None:
    """The loops that compute `stage` from the fused `body`, or None if no single nest can."""
    body = rewrite(body, _flattened)
    if any(node.index[0].has(Digit) for node in walk([body]) if isinstance(node, Load)):
        return None
    axes = [axis for axis in stage.axes if axis.extent != 1]
    if (reduced := _reduced_axes(axes, body)) is None:
        return None
    body = _over_shared_axes(body, reduced)
    kept = [axis for axis in axes if axis not in reduced]
    store = _flattened(stage.buffer.at([axis.symbol for axis in stage.axes]))
    loads = [node for node in walk([body]) if isinstance(node, Load)]
    offsets = [node.index[0] for node in (store, *loads)]  # type: ignore[attr-defined]
    groups = [
        *((group, False) for group in _merged(kept, offsets)),
        *((group, True) for group in _merged(reduced, offsets)),
    ]
    loops = {
        group[-1].symbol: Loop(number, product(axis.extent for axis in group), is_reduced)
        for number, (group, is_reduced) in enumerate(groups)
    }
    symbols = [axis.symbol for axis in (*kept, *reduced)]
    views = {load: _view(load, loops, symbols) for load in loads}
    output = _view(store, loops, symbols)  # type: ignore[arg-type]
    if not loops:
        single = Loop(0, ONE, reduced=False)
        return Nest((single,), replace(output, steps=((single, ONE),)), body, views, stage.origin)
    return Nest(tuple(loops.values()), output, body, views, stage.origin)


def _flattened(node: Expr) -> Expr:
    if not isinstance(node, Load):
        return node
    return replace(node, index=(_recombined(sympy.expand(flatten(node.index, node.buffer.shape))),))


def _recombined(offset: Size) -> Size:
    """Put a flat position back together where the buffer holds its digits densely, as a reshaped tensor does."""
    for last in offset.atoms(Digit):
        flat, stride, *_ = last.args
        if stride != 1:
            continue
        step = offset.coeff(last)
        digits = [digit for digit in offset.atoms(Digit) if digit.args[0] == flat]
        if step != 0 and all(same(offset.coeff(digit), step * digit.args[1]) for digit in digits) and _complete(digits):
            return _recombined(sympy.expand(offset.xreplace(dict.fromkeys(digits, ZERO)) + step * flat))
    return offset


def _complete(digits: Sequence[Digit]) -> bool:
    """Whether no digit is missing, as one would be if the buffer were broadcast along it."""
    return same(product(digit.args[2] for digit in digits), digits[0].args[3])


def _reduced_axes(axes: Sequence[Axis], body: Expr) -> list[Axis] | None:
    """Reductions fuse if they agree on their extents and on the output axes that they vary along."""
    depends: dict[Expr, set[sympy.Basic]] = {}
    known = {axis.symbol for axis in axes} | {a.symbol for n in walk([body]) if isinstance(n, Reduce) for a in n.axes}
    for node in walk([body]):
        own = node.index[0].free_symbols & known if isinstance(node, Load) else set()
        bound = {axis.symbol for axis in node.axes} if isinstance(node, Reduce) else set()
        depends[node] = own.union(*(depends[operand] for operand in node.operands)) - bound
    reductions = [node for node in depends if isinstance(node, Reduce)]
    if not reductions:
        return []
    first = reductions[0]
    revisited = [axis for axis in axes if axis.symbol not in depends[first]]
    agree = all(depends[each] == depends[first] and _same_extents(each.axes, first.axes) for each in reductions)
    if not agree or not depends[first] <= {axis.symbol for axis in axes}:
        return None
    if not revisited:
        return list(first.axes)
    return revisited if _same_extents(revisited, first.axes) else None


def _same_extents(left: Sequence[Axis], right: Sequence[Axis]) -> bool:
    return len(left) == len(right) and all(same(a.extent, b.extent) for a, b in zip(left, right, strict=True))


def _over_shared_axes(body: Expr, shared: Sequence[Axis]) -> Expr:
    reductions = [node for node in walk([body]) if isinstance(node, Reduce)]
    renamed = {own.symbol: axis.symbol for each in reductions for own, axis in zip(each.axes, shared, strict=True)}

    def change(node: Expr) -> Expr:
        if isinstance(node, Load):
            return replace(node, index=substitute(node.index, renamed))
        return replace(node, axes=tuple(shared)) if isinstance(node, Reduce) else node

    return rewrite(body, change)


def _merged(axes: Sequence[Axis], offsets: Sequence[Size]) -> list[list[Axis]]:
    """Neighbouring axes become one loop where every access steps through them without a gap."""
    groups: list[list[Axis]] = []
    for axis in axes:
        outer = groups[-1][-1].symbol if groups else None
        if outer and all(same(offset.coeff(outer), offset.coeff(axis.symbol) * axis.extent) for offset in offsets):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    return groups


def _view(load: Load, loops: dict[sympy.Symbol, Loop], symbols: Sequence[sympy.Symbol]) -> View:
    offset, shape = load.index[0], load.buffer.shape
    steps = tuple((loop, offset.coeff(symbol)) for symbol, loop in loops.items() if offset.has(symbol))
    lookup = None if load.lookup is None else (shape[load.lookup_dim], dense_strides(shape)[load.lookup_dim])
    return View(load.buffer, offset.xreplace(dict.fromkeys(symbols, ZERO)), steps, lookup)
