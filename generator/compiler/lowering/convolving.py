"""The stages that compute a convolution, or the gradient of its weights.

With the input and the weights packed channels last, the patches of one output row are a strided matrix. The
convolution is then a contraction of two loads like any other, and no patch is ever stored.
"""

from collections.abc import Sequence
from dataclasses import replace

from torch.utils._sympy.functions import FloorDiv, PythonMod

from generator.compiler.indices import ONE, ZERO, Digit, Index, same
from generator.compiler.ir import FLOATS, Buffer, Expr, Reduce, integer
from generator.compiler.lowering.convolution_geometry import Convolution
from generator.compiler.lowering.slides import Place, Slide

FEW_CHANNELS = 32  # fewer are too shallow a product without the taps beside them
SHORT_ROW = 64


def convolve(conv: Convolution, weight: Buffer, bias: Buffer | None = None) -> Buffer:
    # With one channel a group on either side, there is no matrix to multiply.
    is_thin = conv.outputs == 1 or (conv.inputs == 1 and conv.groups != 1)
    if conv.x.dtype not in FLOATS or (is_thin and not _rows_shift(conv)):
        return conv.builder.map(conv.shape, conv.x.dtype, lambda index: _direct(conv, weight, bias, index))
    total = (_shifted if is_thin else _contracted)(conv, weight)

    def biased(index: Index) -> Expr:
        group, output, *_ = conv.unbatched(index)[1]
        return total.at(index) + bias.at([group * conv.outputs + output]) if bias else total.at(index)

    return _ungrouped(conv, conv.builder.map(total.shape, conv.x.dtype, biased), len(conv.batch), conv.shape)


def weight_gradient(conv: Convolution, gradient: Buffer) -> Buffer:
    """Of a convolution that is not transposed, given the gradient of its result."""
    builder, slides, x = conv.builder, conv.slides(), _packed_input(conv)

    def element(index: Index) -> Expr:
        group, output, *taps, channel = index

        def term(at: Index) -> Expr:
            batch, position = conv.unbatched(at)
            factor = gradient.at([*batch, group * conv.outputs + output, *position])
            return factor * x.pick([*batch, group, *_reads(slides, position, tuple(taps))[0], channel])

        return builder.combine("add", conv.batch + conv.lengths, term, contraction=conv.outputs != 1)

    with builder.named("weight_gradient"):
        packed = builder.map((conv.groups, conv.outputs, *conv.weight_shape[2:], conv.inputs), "float32", element)
    with builder.named("unpack_weight"):
        shape = (conv.groups, conv.outputs, *conv.weight_shape[1:])
        grouped = builder.map(shape, x.dtype, lambda at: packed.at([*at[:2], *at[3:], at[2]]))
    return _ungrouped(conv, grouped, 0, conv.weight_shape)


def _reads(slides: Sequence[Slide], position: Index, steps: Index, packed: bool = True) -> list[tuple[Place, ...]]:
    """The input's positions and the weight's taps, for one term of one output."""
    along = zip(slides, position, steps, strict=True)
    return list(zip(*((each.read_packed if packed else each.read)(at, step) for each, at, step in along), strict=True))


def _direct(conv: Convolution, weight: Buffer, bias: Buffer | None, index: Index) -> Expr:
    """One output, from the tensors as they are given."""
    slides, (batch, (output, *position)) = conv.slides(packed=False), conv.unbatched(index)
    group = FloorDiv(output, conv.outputs)
    member = ZERO if conv.outputs == 1 else PythonMod(output, conv.outputs)

    def term(at: Index) -> Expr:
        places, taps = _reads(slides, tuple(position), at[1:], packed=False)
        value = conv.x.pick_or([*batch, group * conv.inputs + at[0], *places], 0)
        return value * conv.weight_at(weight, group, member, at[0], taps)

    total = conv.builder.window("add", [conv.inputs, *(each.steps for each in slides)], term)
    return total + bias.at([output]) if bias else total


def _contracted(conv: Convolution, weight: Buffer) -> Buffer:
    """[batch, group, output, positions], in float32."""
    slides, x, weight = conv.slides(), _packed_input(conv), _packed_weight(conv, weight)

    def element(index: Index) -> Expr:
        batch, (group, output, *position) = conv.unbatched(index)

        def term(at: Index) -> Expr:
            places, taps = _reads(slides, tuple(position), at[:-1])
            return weight.pick([group, output, *taps, at[-1]]) * x.pick([*batch, group, *places, at[-1]])

        return conv.builder.combine("add", (*(each.steps for each in slides), conv.inputs), term, contraction=True)

    return conv.builder.map((*conv.batch, conv.groups, conv.outputs, *conv.lengths), "float32", element)


def _rows_shift(conv: Convolution) -> bool:
    """Whether each tap of a depthwise convolution reads a run of an input row, long enough to fill registers."""
    is_depthwise = conv.inputs == conv.outputs == 1 and not conv.transposed
    return is_depthwise and conv.slides()[-1].stride == 1 and conv.builder.hint(conv.lengths[-1]) > SHORT_ROW


def _shifted(conv: Convolution, weight: Buffer) -> Buffer:
    """Like `_contracted`, for one channel a group. Packing then only pads."""
    slides, x = conv.slides(), _packed_input(conv)

    def element(index: Index) -> Expr:
        batch, (group, _, *position) = conv.unbatched(index)

        def term(taps: Index) -> Expr:
            places, _ = _reads(slides, tuple(position), taps)
            return x.pick([*batch, group, *places, ZERO]) * weight.at([group, ZERO, *taps])

        total = conv.builder.combine("add", weight.shape[2:], term)
        return replace(total, sliding=True) if isinstance(total, Reduce) else total

    return conv.builder.map((*conv.batch, conv.groups, ONE, *conv.lengths), "float32", element)


def _packed_input(conv: Convolution) -> Buffer:
    """[batch, group, positions, channel], with its padding. Without any it is a view, which may be read in place."""
    slides = conv.slides()
    is_copied = conv.inputs != 1 and conv.builder.hint(conv.inputs) < FEW_CHANNELS

    def element(index: Index) -> Expr:
        batch, (group, *position, member) = conv.unbatched(index)
        channel = group * conv.inputs + member
        places = (each.source(at) for each, at in zip(slides, position, strict=True))
        return conv.x.pick_or([*batch, integer(channel) if is_copied else channel, *places], 0)

    with conv.builder.named("pack_input"):
        shape = (*conv.batch, conv.groups, *(each.packed_size for each in slides), conv.inputs)
        return conv.builder.map(shape, conv.x.dtype, element)


def _packed_weight(conv: Convolution, weight: Buffer) -> Buffer:
    """[group, output, taps, channel]."""
    slides = conv.slides()

    def element(index: Index) -> Expr:
        group, output, *steps, channel = index
        taps = [each.packed_tap(step) for each, step in zip(slides, steps, strict=True)]
        return conv.weight_at(weight, group, output, channel, taps)

    with conv.builder.named("pack_weight"):
        return conv.builder.map((conv.groups, conv.outputs, *weight.shape[2:], conv.inputs), weight.dtype, element)


def _ungrouped(conv: Convolution, grouped: Buffer, dim: int, shape: Index) -> Buffer:
    """Joins the groups at `dim` with their output channels."""
    total = conv.groups * conv.outputs

    def element(index: Index) -> Expr:
        digits = [Digit(index[dim], *each, total) for each in ((conv.outputs, conv.groups), (ONE, conv.outputs))]
        plain = same(total, conv.outputs) or same(total, conv.groups)
        return grouped.at([*index[:dim], *([index[dim]] * 2 if plain else digits), *index[dim + 1 :]])

    return conv.builder.map(shape, grouped.dtype, element, keeps_order=True)
