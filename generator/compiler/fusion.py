"""Decides which stages are stored to global memory. Every other stage is computed inside the kernel that reads it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import sympy

from generator.compiler.ir import (
    ITEM_BYTES,
    Buffer,
    Expr,
    Load,
    Program,
    Reduce,
    Stage,
    Window,
    product,
    reindexed,
    rewrite,
    walk,
)
from generator.compiler.layout import layout_of
from generator.compiler.nest import Nest, build_nest

Stored = frozenset[Buffer]


@dataclass(frozen=True)
class Fused:
    """The kernels in launch order, the buffers to allocate, and which of them holds each output's elements."""

    nests: list[Nest]
    stored: list[Buffer]
    outputs: list[Buffer]


@dataclass(frozen=True)
class _Attempt:
    nest: Nest | None
    inlined: list[Stage]  # in program order

    @property
    def runs_well(self) -> bool:
        """A contraction belongs on the Cube, and a float reduction in SIMD registers rather than on one thread."""
        if self.nest is None:
            return False
        form, reductions = layout_of(self.nest).form, self.nest.reductions
        if any(each.contraction for each in reductions):
            return form == "cube"
        return form != "simt" or all(each.dtype != "float32" for each in reductions)


def fuse(program: Program, hints: dict[sympy.Symbol, float]) -> Fused:
    return _Fuser(program, hints).run()


class _Fuser:
    """Starts from as few kernels as possible, and cuts one in two for as long as any does not run well."""

    def __init__(self, program: Program, hints: dict[sympy.Symbol, float]) -> None:
        self.stages = {stage.buffer: stage for stage in program.stages}
        self.outputs = [self._unshaped(output) for output in program.outputs]
        self.hints = hints
        self.attempt = cache(self._attempt)

    def run(self) -> Fused:
        stored = frozenset([*self.outputs, *self._read_from_memory()])
        while more := self._next_cut(stored) or self._repeated_reductions(stored):
            stored |= more
        nests = [self.attempt(root, stored).nest for root in self._roots(stored)]
        written = [nest for nest in nests if nest]
        return Fused(
            written, list(dict.fromkeys([*(nest.output.buffer for nest in written), *self.outputs])), self.outputs
        )

    def _unshaped(self, buffer: Buffer) -> Buffer:
        """A reshaped result needs no kernel of its own."""
        stage = self.stages[buffer]
        return self._unshaped(stage.sources[0]) if stage.keeps_order and stage.sources[0] in self.stages else buffer

    def _read_from_memory(self) -> Iterator[Buffer]:
        """The Cube loads its operands from memory, through any views, and a lookup needs its table there."""
        for stage in self.stages.values():
            for node in walk([stage.body]):
                if isinstance(node, Load) and node.lookups:
                    yield node.buffer
                elif isinstance(node, Reduce) and node.contraction:
                    yield from map(self._behind_views, stage.sources)

    def _behind_views(self, buffer: Buffer) -> Buffer:
        stage = self.stages.get(buffer)
        return self._behind_views(stage.sources[0]) if stage and stage.is_view else buffer

    def _roots(self, stored: Stored) -> list[Stage]:
        needed = {output for output in self.outputs if 0 not in output.shape}
        for stage in reversed(self.stages.values()):
            if stage.buffer in needed:
                needed.update(stage.sources)
        return [stage for stage in self.stages.values() if stage.buffer in stored & needed]

    def _attempt(self, root: Stage, stored: Stored) -> _Attempt:
        inlined: set[Buffer] = set()

        @cache
        def element(load: Load) -> Expr:
            if load.buffer in stored or load.buffer not in self.stages:
                return load
            inlined.add(load.buffer)
            stage = self.stages[load.buffer]
            return expanded(stage, dict(zip((axis.symbol for axis in stage.axes), load.index, strict=True)))

        def expanded(stage: Stage, at: dict[sympy.Symbol, sympy.Expr]) -> Expr:
            def change(node: Expr) -> Expr:
                moved = reindexed(node, at)
                return element(moved) if isinstance(moved, Load) else moved

            return rewrite(stage.body, change)

        nest = build_nest(root, expanded(root, {}))
        return _Attempt(nest, [stage for stage in self.stages.values() if stage.buffer in inlined])

    def _next_cut(self, stored: Stored) -> Stored:
        for root in self._roots(stored):
            attempt = self.attempt(root, stored)
            if attempt.inlined and not attempt.runs_well:
                return frozenset(stage.buffer for stage in self._best_cut(root, attempt.inlined, stored))
        return frozenset()

    def _best_cut(self, root: Stage, inlined: list[Stage], stored: Stored) -> list[Stage]:
        mending = [stage for stage in inlined if self.attempt(root, stored | {stage.buffer}).runs_well]
        if clean := [stage for stage in mending if self.attempt(stage, stored).runs_well]:
            return [min(reversed(clean), key=self._bytes)]
        reducing = [stage for stage in inlined if _reduces(stage)]
        return mending[:1] or reducing[:1] or [stage for stage in inlined if stage.buffer in root.sources]

    def _repeated_reductions(self, stored: Stored) -> Stored:
        uses = Counter(stage for root in self._roots(stored) for stage in self.attempt(root, stored).inlined)
        return frozenset(stage.buffer for stage, count in uses.items() if count > 1 and _reduces(stage))

    def _bytes(self, stage: Stage) -> int:
        return int(product(stage.buffer.shape).xreplace(self.hints)) * ITEM_BYTES[stage.buffer.dtype]


def _reduces(stage: Stage) -> bool:
    return any(isinstance(node, Reduce | Window) for node in walk([stage.body]))
