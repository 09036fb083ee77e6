"""Decides which stages are stored to global memory. Every other stage is computed inside the kernel that reads it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import sympy

from generator.compiler.absorption import absorbed
from generator.compiler.errors import unsupported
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
from generator.compiler.pieces import pieces
from generator.compiler.placement import Placement
from generator.compiler.routines import Routine

Stored = frozenset[Buffer]


@dataclass(frozen=True)
class Fused:
    """The kernels in launch order, the buffers to allocate, and which of them holds each output's elements."""

    steps: list[Nest | Routine]
    stored: list[Buffer]
    outputs: list[Buffer]
    aliases: dict[Buffer, Buffer]  # what lies in another's memory: a reshaped operand, or an argument's new value

    @property
    def nests(self) -> list[Nest]:
        return [step for step in self.steps if isinstance(step, Nest)]


@dataclass(frozen=True)
class _Attempt:
    nest: Nest | None
    inlined: list[Stage]  # in program order
    whole: Stage  # the root, with all that is inlined in its body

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
        self.program = program.stages
        self.routines = [each for each in program.stages if isinstance(each, Routine)]
        self.stages = {stage.buffer: stage for stage in program.stages if isinstance(stage, Stage)}
        self.written = {buffer for routine in self.routines for buffer in routine.writes}
        self.outputs = [self._unshaped(output, to_argument=False) for output in program.outputs]
        self.updates = program.updates
        self.hints = hints
        self.attempt = cache(self._attempt)

    def run(self) -> Fused:
        read = [self._unshaped(buffer) for routine in self.routines for buffer in routine.reads]
        stored = frozenset([*self.outputs, *self.written, *read, *self._read_from_memory()])
        while more := self._next_cut(stored) or self._repeated_reductions(stored):
            stored |= more
        steps = [each if isinstance(each, Routine) else self.attempt(each, stored).whole for each in self._live(stored)]
        aliases = {each: self._unshaped(each) for step in steps for each in step.sources if isinstance(step, Routine)}
        aliases = {alias: held for alias, held in aliases.items() if alias not in stored}
        steps = absorbed(steps, kept={*self.outputs, *aliases.values()})
        placed = Placement(steps, aliases).place(self.outputs, self.updates)
        steps, aliases = placed.steps, placed.aliases
        results = [each for step in steps for each in (step.results if isinstance(step, Routine) else [step.buffer])]
        steps = [each for step in steps for each in ([step] if isinstance(step, Routine) else pieces(step, self.hints))]
        kernels = [step if isinstance(step, Routine) else _nest_of(step) for step in steps]
        return Fused(
            kernels,
            [each for each in dict.fromkeys([*results, *self.outputs]) if each not in aliases],
            self.outputs,
            aliases,
        )

    def _unshaped(self, buffer: Buffer, to_argument: bool = True) -> Buffer:
        """A reshaped tensor needs no kernel of its own."""
        stage = self.stages.get(buffer)
        if stage is None or not stage.keeps_order or buffer in self.written:
            return buffer
        source = stage.sources[0]
        is_computed = source in self.stages or source in self.written
        return self._unshaped(source, to_argument) if is_computed or to_argument else buffer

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
        return (
            self._behind_views(stage.sources[0]) if stage and stage.is_view and buffer not in self.written else buffer
        )

    def _live(self, stored: Stored) -> list[Stage | Routine]:
        """What is stored and needed, in program order."""
        needed = {output for output in self.outputs if 0 not in output.shape}
        live: list[Stage | Routine] = []
        for step in reversed(self.program):
            results = step.writes if isinstance(step, Routine) else [step.buffer]
            if needed.intersection(results):
                needed.update(step.sources, results)
                live += [step] if results[0] in stored else []
        return live[::-1]

    def _roots(self, stored: Stored) -> list[Stage]:
        return [step for step in self._live(stored) if isinstance(step, Stage)]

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

        whole = replace(root, body=expanded(root, {}))
        stages = [stage for stage in self.stages.values() if stage.buffer in inlined]
        return _Attempt(build_nest(root, whole.body), stages, whole)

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


def _nest_of(stage: Stage) -> Nest:
    if (nest := build_nest(stage, stage.body)) is None:
        raise unsupported(f"The compiler found no loops that compute aten.{stage.origin.operator}.", stage.origin.place)
    return nest


def _reduces(stage: Stage) -> bool:
    return any(isinstance(node, Reduce | Window) for node in walk([stage.body]))
