"""A write to part of an argument, such as `cache[layer, start:end] = keys`, as a scatter that touches only that part.

Export spells it from the inside out: a new value of each view, put back into a new value of what it was taken from.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from torch.fx import Node

from generator.compiler.frontend.trace import operator_name
from generator.compiler.indices import Size, substitute
from generator.compiler.ir import Buffer, Expr, Load, Stage, integer
from generator.compiler.lowering.builder import RULES, Builder
from generator.compiler.lowering.scattering import points_over, scattered
from generator.compiler.routines import Routine
from generator.compiler.scatter import Scatter

VIEWS = {"slice_scatter": "slice", "select_scatter": "select"}


def overwrites_argument(node: Node, changed: Collection[Node]) -> bool:
    if operator_name(node) not in VIEWS:
        return False
    while node.all_input_nodes:
        node = node.all_input_nodes[0]
    return node in changed


def overwrite(builder: Builder, base: Buffer, part: Buffer, *where: Any, **options: Any) -> Buffer:
    builder.shapes = [part.shape]
    view = _stage_of(builder, RULES[VIEWS[builder.origin.operator]](builder, base, *where, **options))
    if not (view and isinstance(view.body, Load) and view.body.buffer == base):  # the part is the whole
        return builder.map(base.shape, base.dtype, part.at)
    index, symbols = view.body.index, [axis.symbol for axis in view.axes]
    if inner := _scatter_into_view(builder, part, view):
        place = tuple(_through(at, dict(zip(symbols, inner.place, strict=True))) for at in index)
        whole = builder.map(base.shape, base.dtype, base.at)
        builder.stages.append(replace(inner, writes=(whole,), place=place, copy_of=base))
        return whole
    points = points_over(part.shape, lambda at: substitute(index, dict(zip(symbols, at, strict=True))))
    return scattered(builder, base, points, part.at(points.index))


def _stage_of(builder: Builder, buffer: Buffer | None) -> Stage | None:
    return next((each for each in builder.stages if isinstance(each, Stage) and each.buffer == buffer), None)


def _scatter_into_view(builder: Builder, part: Buffer, view: Stage) -> Scatter | None:
    """The scatter that `part` comes from, if it started from the same elements as `view` has."""
    scatter = next((each for each in builder.stages if isinstance(each, Scatter) and each.writes == (part,)), None)
    start = _stage_of(builder, scatter.copy_of if scatter else None)
    if not (start and start.is_view and start.buffer.shape == view.buffer.shape):
        return None
    index = [axis.symbol for axis in view.axes]
    is_same = _behind_views(builder, start.buffer.at(index)) is _behind_views(builder, view.buffer.at(index))
    return scatter if is_same else None


def _behind_views(builder: Builder, load: Load) -> Load:
    """Export takes each view anew for each use."""
    stage = _stage_of(builder, load.buffer)
    is_updated = any(isinstance(each, Routine) and load.buffer in each.writes for each in builder.stages)
    if is_updated or not (stage and stage.is_view and isinstance(stage.body, Load)):
        return load
    at = dict(zip((axis.symbol for axis in stage.axes), load.index, strict=True))
    return _behind_views(builder, replace(stage.body, index=substitute(stage.body.index, at)))


def _through(position: Size, inner: dict[Any, Size | Expr]) -> Size | Expr:
    """A view's position, which follows at most one of its axes, at a place in the view."""
    for symbol, at in inner.items():
        if isinstance(at, Expr) and position.has(symbol):
            start, step = position.subs(symbol, 0), position.coeff(symbol)
            scaled = integer(at) if step == 1 else integer(at) * step
            return scaled if start == 0 else scaled + start
    return position.xreplace({symbol: at for symbol, at in inner.items() if not isinstance(at, Expr)})
