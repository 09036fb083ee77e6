"""Writes stages out over one set of axes, which is split until the reshapes among them are only strides."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy
from torch.utils._sympy import functions as sizes

from generator.compiler.indices import ZERO, Digit, Size, axes_of, same
from generator.compiler.ir import Axis, Buffer, Expr, Load, Reduce, Stage, Window, reindexed, rewrite, walk
from generator.compiler.positions import is_strided

_REMAINDERS = (sizes.Mod, sizes.PythonMod, sympy.Mod)


class SplitNeededError(Exception):
    """Start again with `axis` as two axes of these extents."""

    def __init__(self, axis: Axis, outer: Size, inner: Size) -> None:
        self.axis, self.outer, self.inner = axis, outer, inner


@dataclass
class Inliner:
    """Only `axes` may be split. `extents` holds theirs, and those of the reductions that have been opened."""

    stages: Mapping[Buffer, Stage]
    hints: Mapping[sympy.Symbol, float]
    axes: list[Axis]
    extents: dict[sympy.Symbol, Size] = field(init=False)
    conditions: list[sympy.Basic] = field(default_factory=list)
    _done: dict[Expr, Expr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.extents = {axis.symbol: axis.extent for axis in self.axes}

    def is_map(self, node: Expr) -> bool:
        stage = self._stage(node)
        return stage is not None and not any(isinstance(each, Reduce | Window) for each in walk([stage.body]))

    def reduction(self, node: Expr, name: str) -> Axis | None:
        """The one axis that `node` is reduced along, if it loads a reduction of that name."""
        match self._stage(node):
            case Stage(body=Reduce(name=found, axes=(axis,))) if found == name:
                return axis
        return None

    def step(self, load: Load, along: Axis | None = None) -> Expr:
        """The body of the stage behind `load`; of a reduction, its term at `along`."""
        stage = self.stages[load.buffer]
        body, at = stage.body, dict(zip((axis.symbol for axis in stage.axes), load.index, strict=True))
        if along and isinstance(reduced := stage.body, Reduce):
            self.extents[along.symbol] = along.extent
            body, at = reduced.body, at | {reduced.axes[0].symbol: along.symbol}
        return rewrite(body, lambda node: self._simplified(reindexed(node, at)))

    def whole(self, root: Expr) -> Expr:
        """`root` in terms of arguments and reductions only."""
        if root not in self._done:
            self._done[root] = rewrite(root, self._written_out)
        return self._done[root]

    def _written_out(self, node: Expr) -> Expr:
        return self.whole(self.step(node)) if isinstance(node, Load) and self.is_map(node) else node

    def _stage(self, node: Expr) -> Stage | None:
        return self.stages.get(node.buffer) if isinstance(node, Load) and not node.operands else None

    def _simplified(self, node: Expr) -> Expr:
        if not isinstance(node, Load):
            return node
        index = tuple(self._position(at) for at in node.index)
        return Load(node.buffer, index, node.lookups, node.lookup_dims, node.checked, node.guard)

    def _position(self, at: Size) -> Size:
        if at.is_Symbol or not axes_of(at):
            return at
        at = at.func(*map(self._position, at.args))
        if isinstance(at, Digit):
            flat, step, extent, total = at.args
            parts = self._divided(flat, step)
            if parts and same(step * extent, total):
                return parts[0]
            parts = parts and self._divided(parts[0], extent)
            return parts[1] if parts else at
        if isinstance(at, (sizes.FloorDiv, *_REMAINDERS)) and (parts := self._divided(*at.args)):
            return parts[isinstance(at, _REMAINDERS)]
        return sympy.expand(at)

    def _divided(self, flat: Size, divisor: Size) -> tuple[Size, Size] | None:
        """The quotient and remainder, if each axis falls wholly to one of them."""
        flat = sympy.expand(flat)
        if divisor == 1:
            return flat, ZERO
        if axes_of(divisor) or not is_strided(flat) or not axes_of(flat) <= self.extents.keys():
            return None
        divisor = self._as_known_group(divisor)
        quotient = sympy.Add(*(term / divisor for term in sympy.Add.make_args(flat) if _is_whole(term / divisor)))
        rest = sympy.expand(flat - quotient * divisor)
        span = sympy.expand(rest.xreplace({symbol: extent - 1 for symbol, extent in self.extents.items()}) + 1)
        starts_at_zero = rest.xreplace(dict.fromkeys(self.extents, ZERO)) == 0
        if starts_at_zero and _is_whole(divisor / span):
            return quotient, rest
        for axis in self.axes:
            if starts_at_zero and rest.has(axis.symbol):
                self._split(axis, divisor / rest.coeff(axis.symbol))
        return None

    def _as_known_group(self, size: Size) -> Size:
        """Tracing does not know that keys and values have as many heads, and so groups of one size."""
        if size in self.extents.values():
            return size
        for group in (axis.extent for axis in self.axes):
            both_divide = isinstance(size, sizes.FloorDiv) and isinstance(group, sizes.FloorDiv)
            if both_divide and size.args[0] == group.args[0] and (size - group).xreplace(self.hints) == 0:
                self.conditions.append(sympy.Eq(size, group))
                return group
        return size

    def _split(self, axis: Axis, inner: Size) -> None:
        if not _is_whole(inner) or inner == 1 or _is_whole(inner / axis.extent):
            return
        # Heads in groups of `heads // key_heads` come to `key_heads` groups, which SymPy cannot see.
        divisors = [each.args[1] for each in [inner] if isinstance(each, sizes.FloorDiv)]
        for outer in (axis.extent / inner, *divisors, sizes.FloorDiv(axis.extent, inner)):
            if _is_whole(outer) and (outer * inner - axis.extent).xreplace(self.hints) == 0:
                raise SplitNeededError(axis, outer, inner)


def _is_whole(ratio: Size) -> bool:
    return bool(sympy.denom(ratio) == 1)
