"""Builds a sum of products so that a matrix unit can take it: from operands in the narrowest dtype that holds them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from generator.compiler.indices import Index, product
from generator.compiler.ir import FLOATS, Buffer, Expr, Load, Op, Reduce, Stage, convert, walk
from generator.compiler.lowering.builder import Builder
from generator.compiler.routines import Routine

Element = Callable[[Index], Expr]
Place = Callable[[Index, Index], Index]  # an operand's index, from the result's and the summed one

_EXACT_INT8_DEPTH = 2**17  # fewer products of two int8 than this cannot overflow an int32


def matrix_product(builder: Builder, shape: Index, left: Buffer, right: Buffer, transposed: bool = False) -> Element:
    """`left @ right` with `torch.matmul`'s rules for vectors and batches; `transposed` reads `right` as [N, K]."""
    has_rows, has_cols = len(left.shape) > 1, len(right.shape) > 1
    rows_end = len(shape) - has_cols
    batch_end = rows_end - has_rows

    def in_right(at: Index, depth: Index) -> Index:
        return at[:batch_end] + (at[rows_end:] + depth if transposed else depth + at[rows_end:])

    # A product with a vector is a plain reduction, which the Vector unit does at the speed of memory.
    on_cube = has_cols and shape[-1] != 1 and any(size != 1 for size in shape[:-1])
    places = (lambda at, depth: at[:rows_end] + depth, in_right)
    return contraction(builder, shape, left.shape[-1:], (left, right), places, on_cube).at


def contraction(
    builder: Builder,
    shape: Index,
    depth: Index,
    operands: tuple[Buffer, Buffer],
    places: tuple[Place, Place],
    on_cube: bool,
) -> Buffer:
    """The sum over `depth` of two operands' products. Floats give float32, and integers at least int32."""
    dtypes = {each.dtype for each in operands}
    if "bool" in dtypes:
        raise builder.refuse("on bool tensors")
    result = "float32" if dtypes & set(FLOATS) else "int64" if "int64" in dtypes else "int32"
    left, right = _narrowed(builder, *operands, depth, result) if on_cube else operands
    on_cube = on_cube and left.dtype == right.dtype and left.dtype in (*FLOATS, "int8")
    summed = "int32" if left.dtype == right.dtype == "int8" else result

    def element(at: Index) -> Expr:
        def term(inner: Index) -> Expr:
            return convert(left.at(places[0](at, inner)), summed) * convert(right.at(places[1](at, inner)), summed)

        return builder.combine("add", depth, term, contraction=on_cube)

    return builder.map(shape, result, element)


def comes_from_product(builder: Builder, buffer: Buffer) -> bool:
    """Whether `buffer` is a matrix product, or follows from one that is not yet known to be stored."""
    reached = {buffer}
    for step in reversed(builder.stages):
        if isinstance(step, Stage) and step.buffer in reached and step.buffer not in builder.pinned:
            if any(isinstance(node, Reduce) and node.contraction for node in walk([step.body])):
                return True
            reached.update(step.sources)
    return False


def _narrowed(builder: Builder, left: Buffer, right: Buffer, depth: Index, result: str) -> tuple[Buffer, Buffer]:
    """The operands in the narrowest dtype that holds what both were before the model widened them."""
    chains = [_copies(builder, each) for each in (left, right)]
    dtypes = {
        chain[-1].sources[0].dtype if chain else each.dtype for chain, each in zip(chains, (left, right), strict=True)
    }
    if dtypes == {"int8"} and (result == "int32" or builder.hint(product(depth)) < _EXACT_INT8_DEPTH):
        builder.conditions += [product(depth) < _EXACT_INT8_DEPTH] * (result != "int32")
        dtype = "int8"
    elif result == "float32":
        floats = dtypes - {"int8", "uint8"} or {"float16"}  # either 16-bit float holds every 8-bit integer
        dtype = floats.pop() if len(floats) == 1 else "float32"
    else:
        return left, right
    return _retraced(builder, left, chains[0], dtype), _retraced(builder, right, chains[1], dtype)


def _copies(builder: Builder, buffer: Buffer) -> list[Stage]:
    """The views and exact casts that lead to `buffer`, last first."""
    updated = any(buffer in step.writes for step in builder.stages if isinstance(step, Routine))
    stage = next((step for step in builder.stages if isinstance(step, Stage) and step.buffer == buffer), None)
    if updated or stage is None or not isinstance(load := _uncast(stage), Load) or load.operands:
        return []
    return [stage, *_copies(builder, load.buffer)] if _holds(buffer.dtype, load.buffer.dtype) else []


def _uncast(stage: Stage) -> Expr:
    body = stage.body
    for name in (f"round_to_{stage.buffer.dtype}", "cast"):
        body = body.args[0] if isinstance(body, Op) and body.name == name else body
    return body


def _holds(wide: str, narrow: str) -> bool:
    if narrow in ("int8", "uint8") and wide in ("int16", "int32", "int64", *FLOATS):
        return True
    return wide == narrow or (wide == "float32" and narrow in FLOATS)


def _retraced(builder: Builder, buffer: Buffer, chain: Sequence[Stage], dtype: str) -> Buffer:
    """`buffer` in `dtype`: the same views of its source, which is cast first if it must be."""
    if buffer.dtype == dtype:
        return buffer
    if not chain:
        return builder.map(buffer.shape, dtype, buffer.at)
    stage, load = chain[0], cast(Load, _uncast(chain[0]))
    source = _retraced(builder, load.buffer, chain[1:], dtype)
    builder.stages.append(replace(stage, buffer=builder.buffer(buffer.shape, dtype), body=replace(load, buffer=source)))
    return cast(Stage, builder.stages[-1]).buffer
