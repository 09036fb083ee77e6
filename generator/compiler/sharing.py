"""Shares a reduction of a whole tensor among the cores: each reduces a part, and a second kernel combines the parts."""

from dataclasses import replace

import sympy

from generator.compiler.indices import ONE, ZERO, Digit, dense_strides, product
from generator.compiler.ir import Axis, Buffer, Expr, Reduce, Stage, Window, apply, integer, reindexed, rewrite, walk
from generator.compiler.layout import layout_of
from generator.compiler.names import Names
from generator.compiler.nest import Loop, Nest, View
from generator.compiler.regrouping import nest_of
from generator.compiler.schedule import SIMT_THREADS, VECTOR_CORES

WORTH_SHARING = 2**15  # elements in the variant's largest case; one core takes fewer in less time than a launch
THREAD_PARTS = 4 * SIMT_THREADS


def is_whole(nest: Nest, hints: dict[sympy.Symbol, float]) -> bool:
    """Whether the nest is a long reduction to one value, which would leave all cores but one idle."""
    return not nest.kept and product(loop.extent for loop in nest.reduced).xreplace(hints) > WORTH_SHARING


def is_shareable(nest: Nest) -> bool:
    """A thread's share is itself a window, and windows do not nest."""
    pools = any(isinstance(node, Window) for node in walk(nest.roots))
    return len(nest.passes) == 1 and not nest.output.moves_with_reduction and not pools


def in_two_steps(stage: Stage, names: Names) -> list[Stage | Nest]:
    """A kernel for each reduction's parts, then `stage` as it follows from those."""
    reductions = [node for node in walk([stage.body]) if isinstance(node, Reduce)]
    alone = [nest_of(Stage(Buffer("total", (), each.dtype), (), each, each.origin)) for each in reductions]
    rows = [nest for nest in alone if nest and layout_of(nest).form == "row"]
    by_cores = len(rows) == len(reductions)
    part = Axis(sympy.Dummy("part", integer=True), sympy.Integer(VECTOR_CORES if by_cores else THREAD_PARTS))
    parts = {
        each: Buffer(names.fresh(f"{each.origin.operator}_parts"), (part.extent,), each.dtype) for each in reductions
    }

    def combined(node: Expr) -> Expr:
        return replace(node, axes=(part,), body=parts[node].at([part.symbol])) if isinstance(node, Reduce) else node

    last = replace(stage, body=rewrite(stage.body, combined))
    if by_cores:
        return [*map(_for_each_core, rows, parts.values()), last]
    return [*(_for_each_thread(each, buffer, part) for each, buffer in parts.items()), last]


def _for_each_core(nest: Nest, parts: Buffer) -> Nest:
    loop = Loop(len(nest.loops), parts.shape[0], reduced=False)
    return replace(nest, loops=(loop, *nest.loops), output=View(parts, ZERO, ((loop, ONE),)), parts=loop)


def _for_each_thread(reduction: Reduce, parts: Buffer, part: Axis) -> Stage:
    """Neighbouring threads take neighbouring elements."""
    turn, extents = sympy.Dummy("turn", integer=True), [axis.extent for axis in reduction.axes]
    flat, total = turn * part.extent + part.symbol, product(extents)
    at = {
        axis.symbol: Digit(flat, stride, axis.extent, total) if len(extents) > 1 else flat
        for axis, stride in zip(reduction.axes, dense_strides(extents), strict=True)
    }
    turns = apply("floordiv", integer(total + part.extent - 1) - integer(part.symbol), part.extent)
    body = rewrite(reduction.body, lambda node: reindexed(node, at))
    return Stage(parts, (part,), Window(reduction.name, (turn,), (turns,), body, reduction.origin), reduction.origin)
