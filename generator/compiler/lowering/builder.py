"""What a rule builds its stages with, and the table of rules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import sympy

from generator.compiler.errors import unsupported
from generator.compiler.indices import ONE, ZERO, Index, Size, product
from generator.compiler.ir import (
    Axis,
    Buffer,
    Expr,
    Op,
    Origin,
    Reduce,
    Stage,
    Value,
    Window,
    apply,
    compute_dtype,
    convert,
    identity,
    integer,
    lift,
    rewrite,
)
from generator.compiler.names import Names
from generator.compiler.routines import Routine
from generator.compiler.sizes import has_count
from generator.contract import FailureError

PARTS = 2**14  # enough for every thread of every core
Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[str, Callable[..., Any]] = {}


def rule(*operators: str) -> Callable[[Rule], Rule]:
    """Register how ATen operators lower. A rule takes the builder, then the operator's own arguments."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(operators, function))
        return function

    return register


class Builder:
    """Collects stages. `origin`, `shapes` and `dtype` describe the node being lowered and its results."""

    def __init__(self, names: Names, hints: dict[sympy.Symbol, float]) -> None:
        self.stages: list[Stage | Routine] = []
        self.conditions: list[sympy.Basic] = []
        self.origin = Origin("copy")
        self.shapes: list[Index] = []
        self.dtype = "float32"
        self.in_float64 = False  # what the model asked for, where `dtype` is float32
        self.used: set[int] = set()  # which of several results anything reads
        self.pinned: list[Buffer] = []
        self._names = names
        self._hints = hints

    @property
    def shape(self) -> Index:
        return self.shapes[0]

    def refuse(self, reason: str) -> FailureError:
        return unsupported(f"The compiler does not cover {self.origin.title} {reason}.", self.origin.place)

    def constant(self, value: Any) -> Any:
        """The number that `value` has in this case; the variant then holds for that number only."""
        if not isinstance(value, sympy.Basic):
            return value
        known = value.xreplace(self._hints)
        self.conditions.append(sympy.Eq(value, known))
        return int(known) if value.is_integer else float(known)

    def hint(self, size: Size) -> int:
        """What `size` is in this case. It may choose between lowerings that are each right for every size."""
        return int(size.xreplace(self._hints))

    @contextmanager
    def named(self, step: str) -> Iterator[None]:
        """Names the stages inside, and their kernels, after a step of the operator."""
        whole, self.origin = self.origin, replace(self.origin, operator=step)
        yield
        self.origin = whole

    def dim(self, dim: Any, rank: int) -> int:
        return int(self.constant(dim)) % max(rank, 1)

    def map(self, shape: Index, dtype: str, element: Callable[[Index], Value], keeps_order: bool = False) -> Buffer:
        axes = _axes("i", shape)
        computed = compute_dtype(dtype)
        body = convert(lift(element(_index(axes)), computed), computed)
        buffer = self.buffer(shape, dtype)
        self.stages.append(Stage(buffer, axes, rewrite(body, self._stamp), self.origin, keeps_order))
        return buffer

    def buffer(self, shape: Index, dtype: str) -> Buffer:
        """An unwritten buffer, for a routine that the rule then appends to `stages`."""
        return Buffer(self._names.fresh(self.origin.operator), shape, dtype)

    def is_computed(self, buffer: Buffer) -> bool:
        """Whether a stage gives it, as opposed to the caller."""
        return any(buffer in (each.writes if isinstance(each, Routine) else [each.buffer]) for each in self.stages)

    def result(self, element: Callable[[Index], Value]) -> Buffer:
        return self.map(self.shape, self.dtype, element)

    def combine(self, name: str, extents: Index, element: Callable[[Index], Expr], contraction: bool = False) -> Expr:
        axes = _axes("r", extents)
        body = element(_index(axes))
        if 0 in extents:
            return identity(name, body.dtype)
        looped = tuple(axis for axis in axes if axis.extent != 1)
        return Reduce(name, looped, body, self.origin, contraction) if looped else body

    def window(self, name: str, extents: Sequence[Value], element: Callable[[Index], Expr]) -> Expr:
        """Like `combine`, over a few neighbours that one thread visits. An extent may depend on the element."""
        counters = [ZERO if size == 1 else sympy.Dummy(f"w{dim}", integer=True) for dim, size in enumerate(extents)]
        looped = {counter: integer(size) for counter, size in zip(counters, extents, strict=True) if counter != 0}
        body = element(tuple(counters))
        return Window(name, tuple(looped), tuple(looped.values()), body, self.origin) if looped else body

    def reduce(
        self, name: str, shape: Index, dims: Sequence[int], element: Callable[[Index], Expr], dtype: str | None = None
    ) -> Buffer:
        """Reduce `element` over `dims` of `shape`, by default in the result's dtype. The dims stay, with size 1."""
        dtype = compute_dtype(dtype or self.dtype)
        if counted := [dim for dim in dims if has_count(shape[dim])]:
            parts = self._in_parts(name, shape, counted[0], lambda index: convert(element(index), dtype), dtype)
            return self.reduce(name, parts.shape, dims, parts.at, dtype)

        def reduced(outer: Index) -> Expr:
            def inner(positions: Index) -> Expr:
                moving = dict(zip(dims, positions, strict=True))
                return convert(element(tuple(moving.get(dim, at) for dim, at in enumerate(outer))), dtype)

            return self.combine(name, tuple(shape[dim] for dim in dims), inner)

        return self.map(tuple(ONE if dim in dims else size for dim, size in enumerate(shape)), dtype, reduced)

    def _in_parts(self, name: str, shape: Index, dim: int, element: Callable[[Index], Expr], dtype: str) -> Buffer:
        """Reduces an axis of any length, even 0, to a fixed one: the host cannot choose a kernel by the data."""
        others = self.hint(product((*shape[:dim], *shape[dim + 1 :])))
        parts = max(PARTS // max(others, 1), 2)

        def part(at: Index) -> Expr:
            steps = apply("floordiv", integer(shape[dim]) + (parts - 1) - integer(at[dim]), parts)
            return self.window(
                name, [steps], lambda step: element((*at[:dim], at[dim] + step[0] * parts, *at[dim + 1 :]))
            )

        return self.map((*shape[:dim], sympy.Integer(parts), *shape[dim + 1 :]), dtype, part)

    def _stamp(self, node: Expr) -> Expr:
        return replace(node, origin=self.origin) if isinstance(node, Op) else node


def broadcast(shapes: Sequence[Index]) -> Index:
    dims = range(-max(map(len, shapes)), 0)
    return tuple(next((s[dim] for s in shapes if -dim <= len(s) and s[dim] != 1), ONE) for dim in dims)


def _axes(prefix: str, extents: Sequence[Size]) -> tuple[Axis, ...]:
    return tuple(Axis(sympy.Dummy(f"{prefix}{dim}", integer=True), extent) for dim, extent in enumerate(extents))


def _index(axes: Sequence[Axis]) -> Index:
    return tuple(ZERO if axis.extent == 1 else axis.symbol for axis in axes)
