"""Puts stages' expressions in place of the loads of their buffers, and keeps the result to a kernel's size."""

from collections.abc import Iterable, Mapping, Set
from functools import cache

from generator.compiler.ir import Buffer, Expr, Load, Stage, reindexed, rewrite, walk

MAX_STAGES = 120  # in one kernel, counting a stage again for each other index at which it is needed
MAX_TENSORS = 20  # that one kernel reads; their tiles share UB


def inlined(body: Expr, stages: Mapping[Buffer, Stage]) -> Expr:
    @cache
    def element(load: Load) -> Expr:
        if (stage := stages.get(load.buffer)) is None:
            return load
        at = dict(zip((axis.symbol for axis in stage.axes), load.index, strict=True))
        return rewrite(stage.body, lambda node: opened(reindexed(node, at)))

    def opened(node: Expr) -> Expr:
        return element(node) if isinstance(node, Load) else node

    return rewrite(body, opened)


def oversized(stages: Iterable[Stage], stored: Set[Buffer]) -> set[Buffer]:
    """What else to store so that no expression outgrows the limits, as a long chain or a pyramid of slices would."""
    cuts: set[Buffer] = set()
    within: dict[Buffer, set[tuple[object, ...]]] = {}  # each use of a buffer, with the shifted loads that lead to it

    def is_inlined(buffer: object) -> bool:
        return buffer in within and buffer not in stored and buffer not in cuts

    def uses(loads: Iterable[Load]) -> set[tuple[object, ...]]:
        return {
            use if all(at.is_Symbol or at == 0 for at in load.index) else (*use, load)
            for load in loads
            for use in [(load.buffer,), *(within[load.buffer] if is_inlined(load.buffer) else ())]
        }

    for stage in stages:
        loads = [node for node in walk([stage.body]) if isinstance(node, Load)]
        while True:
            found = within[stage.buffer] = uses(loads)
            inner = [load.buffer for load in loads if is_inlined(load.buffer)]
            tensors = sum(not is_inlined(use[0]) for use in found)
            if not inner or (tensors <= MAX_TENSORS and len(found) - tensors <= MAX_STAGES):
                break
            cuts.add(max(inner, key=lambda buffer: len(within[buffer])))
    return cuts
