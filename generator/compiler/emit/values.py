"""Turns expressions into statements, each in the outermost loop that can compute it."""

import math
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from generator.compiler.emit.kernel import Kernel
from generator.compiler.ir import Const, Expr, Load, Op, Origin, Reduce, Scalar, walk
from generator.compiler.nest import Loop, View


class Values:
    """The part that SIMD and SIMT code share. A subclass spells the loads and the operations."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.code = kernel.code
        self.known: ChainMap[Expr, str] = ChainMap()
        self._open: list[Loop] = []
        self.cited: str | None = None

    def needs(self, node: Expr) -> Iterable[Expr]:
        """The operands that must have a name before `node` can be spelled."""
        raise NotImplementedError

    def loops_needed(self, view: View) -> Iterable[Loop]:
        raise NotImplementedError

    def spell(self, node: Expr) -> str:
        raise NotImplementedError

    def number(self, node: Expr) -> str:
        if isinstance(node, Scalar):
            return self.kernel.scalars[node]
        assert isinstance(node, Const)
        text = repr(node.value) if math.isfinite(node.value) else f'float("{node.value}")'
        return f"T.{node.dtype}({text})"

    @contextmanager
    def scope(self, loops: Sequence[Loop] = ()) -> Iterator[None]:
        outside = self.known, self._open
        self.known, self._open = self.known.new_child(), [*self._open, *loops]
        yield
        self.known, self._open = outside

    def hoist(self, roots: Sequence[Expr]) -> None:
        """Compute as much of `roots` as the open loops and the finished reductions allow."""
        for node in walk(
            roots, lambda each: () if each in self.known or isinstance(each, Reduce) else self.needs(each)
        ):
            if node not in self.known and self._is_ready(node):
                self.cite(node.origin if isinstance(node, Op) else None)
                text = self.spell(node)
                self.known[node] = self.kernel.names.fresh(self._stem(node))
                self.code.line(f"{self.known[node]} = {text}")

    def value(self, node: Expr) -> str:
        self.hoist([node])
        return self.known[node]

    def cite(self, origin: Origin | None) -> None:
        """Put the model's line above the code that it became."""
        if origin and origin.place and origin.place != self.cited:
            self.cited = origin.place
            self.code.line(f"# {origin.place}: {origin.code}")

    def _is_ready(self, node: Expr) -> bool:
        if isinstance(node, Reduce) or not all(operand in self.known for operand in self.needs(node)):
            return False
        return not isinstance(node, Load) or set(self.loops_needed(self.kernel.plan.nest.views[node])) <= set(
            self._open
        )

    def _stem(self, node: Expr) -> str:
        if isinstance(node, Load):
            return f"{self.kernel.tensors[self.kernel.plan.nest.views[node]]}_value"
        if isinstance(node, Op):
            operator = node.origin.operator if node.origin else node.name
            return f"{node.name}_value" if operator == node.name else f"{operator}_{node.name}"
        return f"{self.kernel.scalars[node]}_lanes" if isinstance(node, Scalar) else "constant"
