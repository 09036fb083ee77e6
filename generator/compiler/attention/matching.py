"""Reads one result of a program as attention, and stores beforehand whatever the kernel cannot stride through."""

from dataclasses import dataclass, field
from functools import cache

import sympy

from generator.compiler.attention.band import band_of
from generator.compiler.attention.inlining import Inliner
from generator.compiler.attention.routine import PRODUCT, Attention, address, stride
from generator.compiler.attention.softmax import Softmax, softmax_of, unrounded
from generator.compiler.indices import axes_of
from generator.compiler.ir import (
    FLOATS,
    Axis,
    Buffer,
    Const,
    Expr,
    Load,
    Op,
    Origin,
    Position,
    Scalar,
    Stage,
    rewrite,
    walk,
)
from generator.compiler.layout import has_instruction
from generator.compiler.names import Names
from generator.compiler.positions import is_strided


@dataclass
class Matcher:
    """`output` is an element of the result, at the inliner's axes. `stored` collects the stages that must run first."""

    inliner: Inliner
    output: Load
    names: Names
    stored: list[Stage] = field(default_factory=list)
    first_product: Buffer | None = None

    def attention(self) -> Attention | None:
        total = unrounded(self.inliner.whole(self.output)) if self.inliner.is_map(self.output) else self.output
        if not self.inliner.axes or not (product := self._factors(total)):
            return None
        keys, factors = product
        for weight, value in (factors, factors[::-1]):
            if (softmax := softmax_of(weight, keys, self.inliner)) and (found := self._around(softmax, keys, value)):
                return found
        return None

    def _factors(self, node: Expr) -> tuple[Axis, tuple[Load, Load]] | None:
        """The summed axis and the two factors, if `node` is an element of a matrix product."""
        if not isinstance(node, Load) or not (summed := self.inliner.reduction(node, "add")):
            return None
        axis = Axis(sympy.Dummy("r", integer=True), summed.extent)
        match self.inliner.step(node, axis):
            case Op("mul", (Load() as left, Load() as right), "float32"):
                return axis, (left, right)
        return None

    def _around(self, softmax: Softmax, keys: Axis, value: Load) -> Attention | None:
        *queries, width = self.inliner.axes
        if width.symbol in _moves(softmax.score) or not {width.symbol, keys.symbol} <= _moves(value):
            return None
        for node in walk([softmax.score]):
            if not isinstance(node, Load) or not (product := self._factors(node)):
                continue
            depth, factors = product
            query, key = sorted(factors, key=lambda factor: keys.symbol in _moves(factor))
            if keys.symbol in _moves(key) - _moves(query):
                self.first_product = node.buffer
                return self._built(softmax, node, (query, key, value), (keys, depth, width), tuple(queries))
        return None

    def _built(
        self,
        softmax: Softmax,
        product: Load,
        operands: tuple[Load, ...],
        axes: tuple[Axis, ...],
        queries: tuple[Axis, ...],
    ) -> Attention | None:
        keys, depth, width = axes
        origin = self.inliner.stages[product.buffer].origin
        (query, query_scales), (key, key_scales) = (self._source(each, scaled=True) for each in operands[:2])
        value, _ = self._source(operands[2], scaled=False)
        scaled: Expr = PRODUCT
        for scale in (*query_scales, *key_scales):
            scaled *= scale
        band = band_of(rewrite(softmax.score, lambda node: scaled if node is product else node), keys)
        score = self._modified(band.score, (*queries, keys), origin)
        if not all(map(has_instruction, walk([score]))):
            return None
        # The weights are rounded to the values' dtype only where the model's weights or its result have that dtype.
        rounded = value.buffer.dtype in (operands[2].buffer.dtype, self.output.buffer.dtype)
        shared = query.buffer.dtype if query.buffer.dtype == key.buffer.dtype else "float32"
        query = self._matrix(query, (*queries, depth), shared, origin, "query")
        key = self._matrix(key, (*queries, keys, depth), shared, origin, "key")
        value = self._matrix(
            value, (*queries, keys, width), value.buffer.dtype if rounded else "float32", origin, "value"
        )
        loads = [node for node in walk([query, key, value, score]) if isinstance(node, Load) and node is not PRODUCT]
        return Attention(
            reads=tuple(dict.fromkeys(load.buffer for load in loads)),
            writes=(self.output.buffer,),
            origin=origin,
            queries=queries,
            keys=keys,
            depth=depth,
            width=width,
            query=query,
            key=key,
            value=value,
            output=self.output,
            score=score,
            first=band.first,
            end=keys.extent if band.end is None else band.end,
            empty_rows_are_zero=softmax.empty_rows_are_zero,
        )

    def _source(self, load: Load, scaled: bool) -> tuple[Load, list[Expr]]:
        """What an operand is a view or a widened copy of, and the numbers that it was multiplied by on the way."""
        body = self.inliner.step(load) if self.inliner.is_map(load) else None
        scales: list[Expr] = []
        match body:
            case Op("mul", (Load() as source, Const() | Scalar() as scale)) if scaled:
                body, scales = source, [scale]
            case Op("div", (Load() as source, Const() | Scalar() as divisor)) if scaled:
                body, scales = source, [1 / divisor]
        if not isinstance(body, Load) or body.operands or body.buffer.dtype not in FLOATS:
            return load, []
        if load.buffer.dtype not in (body.buffer.dtype, "float32"):
            return load, []
        source, earlier = self._source(body, scaled)
        return source, earlier + scales

    def _matrix(self, load: Load, axes: tuple[Axis, ...], dtype: str, origin: Origin, name: str) -> Load:
        """An operand that is contiguous along its last axis or, for keys and values, along the keys."""
        inner = axes[-1:] if name == "query" else axes[-2:]
        if is_strided(address(load)) and load.buffer.dtype == dtype:
            strides = [stride(load, axis) for axis in inner]
            if 1 in strides and 0 not in strides:
                return load
        moving = tuple(axis for axis in axes if axis in inner or axis.symbol in _moves(load))
        return self._store(load, moving, dtype, origin, name)

    def _modified(self, node: Expr, axes: tuple[Axis, ...], origin: Origin) -> Expr:
        """The score, with those of its masks and biases stored that registers cannot compute or copies cannot reach."""

        def is_plain(each: Expr) -> bool:
            if not isinstance(each, Load):
                return has_instruction(each)
            return has_instruction(each) and is_strided(address(each)) and stride(each, axes[-1]) in (0, 1)

        @cache
        def modified(each: Expr) -> Expr:
            parts = walk([each])
            if all(map(is_plain, parts)):
                return each
            if PRODUCT in parts:
                return each.with_operands(tuple(map(modified, each.operands)))
            moving = tuple(axis for axis in axes if axis.symbol in _moves(each))
            return self._store(each, moving, each.dtype, origin, "mask" if each.dtype == "bool" else "bias")

        return modified(node)

    def _store(self, body: Expr, axes: tuple[Axis, ...], dtype: str, origin: Origin, name: str) -> Load:
        buffer = Buffer(self.names.fresh(f"attention_{name}"), tuple(axis.extent for axis in axes), dtype)
        self.stored.append(Stage(buffer, axes, body, origin))
        return buffer.at([axis.symbol for axis in axes])


def _moves(root: Expr) -> set[sympy.Symbol]:
    """The axes that `root` varies along."""
    nodes = walk([root])
    indices = [at for node in nodes if isinstance(node, Load) for at in node.index]
    indices += [node.value for node in nodes if isinstance(node, Position)]
    return {symbol for at in indices for symbol in axes_of(at)}
