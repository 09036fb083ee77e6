"""Splits an axis that a reshape has merged, such as the channels of a group norm, back into a loop for each part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy
from torch.utils._sympy.functions import FloorDiv

from generator.compiler.indices import ONE, Digit, Size, same
from generator.compiler.ir import Axis, Expr, Load, Reduce, Stage, reindexed, rewrite, walk
from generator.compiler.layout import layout_of
from generator.compiler.nest import Nest, build_nest


def nest_of(stage: Stage) -> Nest | None:
    """The stage's loops, regrouped where that turns divisions in its indices into strides."""
    nest = build_nest(stage, stage.body)
    if nest and layout_of(nest).form != "simt":
        return nest
    if (regrouped := _regrouped(stage)) and (better := build_nest(regrouped, regrouped.body)):
        better = replace(better, output=replace(better.output, buffer=stage.buffer))
        return better if nest is None or layout_of(better).form != "simt" else nest
    return nest


def _regrouped(stage: Stage) -> Stage | None:
    nodes = walk([stage.body])
    digits = {digit for node in nodes if isinstance(node, Load) for at in node.index for digit in at.atoms(Digit)}
    axes = [*stage.axes, *(axis for node in nodes if isinstance(node, Reduce) for axis in node.axes)]
    parts = {axis: found for axis in axes if (found := _parts(axis, digits))}
    if not parts or stage.place:
        return None
    values = {digit: part.symbol for found in parts.values() for digit, part in found.items()}
    values |= {axis.symbol: sum(values[each] * each.args[1] for each in found) for axis, found in parts.items()}

    def split(own: Sequence[Axis]) -> Iterator[Axis]:
        return (part for axis in own for part in (parts[axis].values() if axis in parts else [axis]))

    def change(node: Expr) -> Expr:
        return replace(node, axes=tuple(split(node.axes))) if isinstance(node, Reduce) else reindexed(node, values)

    own = tuple(split(stage.axes))
    buffer = replace(stage.buffer, shape=tuple(axis.extent for axis in own))
    return replace(stage, buffer=buffer, axes=own, body=rewrite(stage.body, change))


def _parts(axis: Axis, digits: set[Digit]) -> dict[Digit, Axis]:
    """The axis's digits, slowest first, if they are those of one reshape of the whole axis."""
    own = {digit for digit in digits if digit.args[0] == axis.symbol and same(digit.args[3], axis.extent)}
    own = {digit for digit in own if digit.args[2] != 1}
    chain: list[Digit] = []
    stride: Size = ONE
    while following := [digit for digit in own if same(digit.args[1], stride)]:
        if len(following) > 1:
            return {}
        chain.insert(0, following[0])
        own.remove(following[0])
        stride *= following[0].args[2]
    if own or not chain:
        return {}
    # A reshape states only its total, which a size such as groups * (channels // groups) need not simplify to.
    whole = stride.replace(lambda part: isinstance(part, FloorDiv), lambda part: part.args[0] / part.args[1])
    if not same(stride, axis.extent) and not same(whole, axis.extent):
        return {}
    return {
        digit: Axis(sympy.Dummy(f"{axis.symbol.name}_{at}", integer=True), digit.args[2])
        for at, digit in enumerate(chain)
    }
