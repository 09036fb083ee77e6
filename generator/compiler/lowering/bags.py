"""The rule for `embedding_bag`. A thread walks one column of one bag, so the rows that it looks up are not stored."""

import math
from typing import Any

from generator.compiler.indices import Index
from generator.compiler.ir import Buffer, Expr, apply, convert, integer, select, setting
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.views import from_start
from generator.contract import FailureError

SUM, MEAN, MAX = range(3)  # ATen's modes


@rule("embedding_bag")
def embedding_bag(
    builder: Builder,
    weight: Buffer,
    indices: Buffer,
    offsets: Buffer,
    scale_grad_by_freq: bool = False,
    mode: Any = SUM,
    sparse: bool = False,
    per_sample_weights: Buffer | None = None,
    include_last_offset: bool = False,  # only the result's shape depends on it
    padding_idx: Any = None,
) -> list[Buffer | FailureError]:
    mode = builder.constant(mode)
    if weight.shape[0] == 0:
        raise builder.refuse("on an empty table, where no index is valid")
    padding = None if padding_idx is None else setting("padding_idx", from_start(padding_idx, weight.shape[0]))

    def element(index: Index) -> Expr:
        start = integer(offsets.at(index[:1]))
        length = integer(offsets.pick_or([integer(index[0] + 1)], indices.shape[0])) - start

        def row(taps: Index) -> Expr:
            return integer(indices.pick([start + taps[0]], checked=True))

        def counts(taps: Index) -> Expr:
            return apply("ne", row(taps), padding or -1)

        def term(taps: Index) -> Expr:
            value: Expr = weight.pick([row(taps), index[1]], checked=True)
            value = value * per_sample_weights.pick([start + taps[0]], checked=True) if per_sample_weights else value
            return select(counts(taps), value, -math.inf if mode == MAX else 0) if padding else value

        total = builder.window("max" if mode == MAX else "add", [length], term)
        if mode == SUM:
            return total
        members = builder.window("add", [length], lambda taps: integer(counts(taps))) if padding else length
        return select(members > 0, total if mode == MAX else total / convert(members, "float32"), 0)

    bags = builder.result(element if indices.shape[0] != 0 else lambda _: 0)
    return [bags, *[builder.refuse("when what it saves for the gradient is used")] * 3]
