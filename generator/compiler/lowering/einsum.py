"""Rules for products whose axes are named or numbered. Each becomes a chain of products of two operands."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from generator.compiler.indices import ONE, ZERO, Index, Size
from generator.compiler.ir import FLOATS, Buffer, compute_dtype, convert
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.products import Place, contraction

Labels = Sequence[Hashable]
Term = tuple[Buffer, Labels]


@rule("einsum")
def einsum(builder: Builder, equation: str, tensors: Sequence[Buffer], path: Any = None) -> Buffer:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = [(x, _labels(own, len(x.shape))) for x, own in zip(tensors, inputs.split(","), strict=True)]
    if not arrow:
        output = "..." + "".join(sorted(name for name, uses in Counter(inputs).items() if name.isalpha() and uses == 1))
    return builder.result(summed(builder, terms, _labels(output, len(builder.shape))).at)


@rule("tensordot")
def tensordot(builder: Builder, left: Buffer, right: Buffer, own: Sequence[Any], other: Sequence[Any]) -> Buffer:
    shared = {
        builder.dim(b, len(right.shape)): builder.dim(a, len(left.shape)) for a, b in zip(own, other, strict=True)
    }
    first = list(range(len(left.shape)))
    second = [shared.get(dim, len(first) + dim) for dim in range(len(right.shape))]
    kept = [label for label in (*first, *second) if label not in shared.values()]
    return builder.result(summed(builder, [(left, first), (right, second)], kept).at)


def _labels(subscript: str, rank: int) -> list[Hashable]:
    """The axes under an ellipsis are numbered from the right, as they broadcast."""
    before, _, after = subscript.partition("...")
    return [*before, *range(len(before) + len(after) - rank, 0), *after]


def summed(builder: Builder, terms: Sequence[Term], kept: Labels) -> Buffer:
    """The product of `terms`, summed over each label that is not `kept`. Operands are taken from left to right."""
    left, *rest = [
        (x, [None if size == 1 else label for label, size in zip(own, x.shape, strict=True)]) for x, own in terms
    ]
    sizes = {
        label: size for x, own in (left, *rest) for label, size in zip(own, x.shape, strict=True) if label is not None
    }
    total: Term = left
    for number, right in enumerate(rest, 1):
        needed = [*kept, *(label for _, own in rest[number:] for label in own)]
        total = _pair(builder, total, right, [label for label in dict.fromkeys(needed) if label in sizes], sizes)
    return _arranged(builder, total, kept, sizes)


def _pair(builder: Builder, left: Term, right: Term, needed: Labels, sizes: dict[Any, Size]) -> Term:
    kept = [label for label in needed if label in (*left[1], *right[1])]
    # The columns come from the right operand, and should be the result's contiguous axis.
    if kept and kept[-1] not in right[1]:
        left, right = right, left
    depth = [label for label in dict.fromkeys(left[1]) if label in sizes and label in right[1] and label not in kept]
    cols = [label for label in kept if label not in left[1]]
    kept = [*(label for label in kept if label not in cols[-1:]), *cols[-1:]]
    own = [[label for label in (*kept, *depth) if label in term[1]] for term in (left, right)]

    def place(labels: Labels) -> Place:
        return lambda at, inner: _pick(labels, [*kept, *depth], at + inner)

    operands = (_arranged(builder, left, own[0], sizes), _arranged(builder, right, own[1], sizes))
    on_cube = bool(cols) and any(label not in right[1] for label in kept)
    shape, extents = (tuple(sizes[label] for label in labels) for labels in (kept, depth))
    return contraction(builder, shape, extents, operands, (place(own[0]), place(own[1])), on_cube), kept


def _arranged(builder: Builder, term: Term, kept: Labels, sizes: dict[Any, Size]) -> Buffer:
    """`term` with the axes `kept`, in that order. A label that it repeats is a diagonal, and any other is summed."""
    x, own = term
    dropped = [label for label in dict.fromkeys(own) if label in sizes and label not in kept]
    shape, extents = (tuple(sizes.get(label, ONE) for label in labels) for labels in (kept, dropped))
    if not dropped:
        return builder.map(shape, x.dtype, lambda at: x.at(_pick(own, kept, at)))
    dtype = compute_dtype(x.dtype) if x.dtype in FLOATS else "int64"

    def total(at: Index) -> Any:
        return builder.combine(
            "add", extents, lambda inner: convert(x.at(_pick(own, [*kept, *dropped], at + inner)), dtype)
        )

    return builder.map(shape, dtype, total)


def _pick(wanted: Labels, labels: Labels, index: Index) -> Index:
    positions = dict(zip(labels, index, strict=True))
    return tuple(positions.get(label, ZERO) for label in wanted)
