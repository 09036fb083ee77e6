"""Walks an exported graph, applying each operator's rule."""

import inspect
import operator
from typing import Any, cast

import torch
from torch.fx import Node, map_arg

from generator.compiler.errors import FOREIGN_TENSOR, our_fault, unsupported
from generator.compiler.frontend.assertions import is_asserted
from generator.compiler.frontend.trace import Trace, is_float64, operator_name
from generator.compiler.indices import Index
from generator.compiler.ir import ITEM_BYTES, Buffer, Program
from generator.compiler.lowering.builder import RULES, Builder
from generator.compiler.lowering.constants import constant
from generator.compiler.lowering.doubles import narrowed, widened
from generator.compiler.lowering.overwriting import overwrite, overwrites_argument
from generator.compiler.lowering.views import copy
from generator.compiler.names import Names
from generator.compiler.ordering import Require
from generator.contract import FailureError

RANKING = {
    "sort",
    "argsort",
    "topk",
    "kthvalue",
    "median",
    "nanmedian",
    "cummax",
    "cummin",
    "searchsorted",
    "bucketize",
}
RANKING |= {"_unique2", "unique_consecutive"}


def lower(trace: Trace, names: Names) -> Program:
    """`names` are those of the host function, where each stage may become a tensor."""
    builder = Builder(names, trace.hints)
    values: dict[Node, Any] = {}
    for node in trace.live_nodes():
        builder.origin = trace.origin(node)
        with our_fault(f"lowering {builder.origin.title}", builder.origin.place):
            values[node] = _value(node, values, builder, trace)
    if any(map(is_float64, trace.updates.values)):
        raise unsupported("The compiler does not cover a forward that changes a float64 tensor in place.")
    outputs = [_output(values.get(node), is_float64(node), builder) for node in trace.outputs]
    updates = tuple(_argument(node, builder, trace) for node in trace.updates.values)
    return Program(
        tuple(builder.stages), tuple(outputs), tuple(builder.conditions), trace.hints, updates, tuple(builder.pinned)
    )


def _value(node: Node, values: dict[Node, Any], builder: Builder, trace: Trace) -> Any:
    result: Any = node.meta.get("val")
    if isinstance(result, torch.SymInt | torch.SymFloat | torch.SymBool | int | float):
        size = trace.symbolic(result, builder.origin)
        if is_asserted(node):
            builder.stages.append(
                Require(reads=(values[node.all_input_nodes[0]],), writes=(), origin=builder.origin, expected=size)
            )
        return size
    if node.op == "placeholder":
        return _argument(node, builder, trace)
    args, kwargs = cast(Any, map_arg((node.args, node.kwargs), values.__getitem__))
    if node.target is operator.getitem:
        if isinstance(item := args[0][args[1]], FailureError):
            raise item
        return item
    lowering = overwrite if overwrites_argument(node, trace.updates.values) else RULES.get(operator_name(node))
    if lowering is None:
        raise unsupported(f"The compiler does not cover {builder.origin.title}.", builder.origin.place)
    try:
        inspect.signature(lowering).bind(builder, *args, **kwargs)
    except TypeError:
        raise builder.refuse("with these arguments") from None
    results = [each for each in result if each is not None] if isinstance(result, list | tuple) else [result]
    builder.shapes = [_shape(each, builder, trace) for each in results]
    builder.dtype = _dtype(results[0], builder)
    builder.in_float64 = is_float64(node)
    builder.used = {cast(int, user.args[1]) for user in node.users if user.target is operator.getitem and user.users}
    if lowering is RULES["to"] and is_float64(node.args[0]) and builder.dtype in ("int32", "int64"):
        raise builder.refuse(f"from float64 to {builder.dtype}: the chip's float32 would lose digits")
    if builder.origin.operator in RANKING and any(map(is_float64, node.all_input_nodes)):
        raise builder.refuse("on float64: in the chip's float32, values that differ would be equal")
    return lowering(builder, *args, **kwargs)


def _argument(node: Node, builder: Builder, trace: Trace) -> Buffer:
    tensor = node.meta["val"]
    if node.name in trace.tensors and is_float64(node):
        bits = trace.bits_of(trace.tensors[node.name])
        return narrowed(builder, Buffer(bits, _shape(tensor, builder, trace), "int64"))
    if node.name in trace.tensors:
        return Buffer(trace.tensors[node.name], _shape(tensor, builder, trace), _dtype(tensor, builder))
    if (values := trace.constants[node.name]).is_meta:
        raise unsupported(FOREIGN_TENSOR, builder.origin.place)
    return constant(builder, values, _shape(tensor, builder, trace), _dtype(tensor, builder))


def _output(value: Any, in_float64: bool, builder: Builder) -> Buffer:
    if not isinstance(value, Buffer):
        raise unsupported("The compiler covers a forward that returns tensors, or lists, tuples and dicts of them.")
    if in_float64:
        return widened(builder, value)
    return value if builder.is_computed(value) else copy(builder, value)


def _shape(tensor: torch.Tensor, builder: Builder, trace: Trace) -> Index:
    return tuple(trace.symbolic(size, builder.origin) for size in tensor.shape)


def _dtype(tensor: torch.Tensor, builder: Builder) -> str:
    dtype = str(tensor.dtype).removeprefix("torch.").replace("float64", "float32")
    if dtype not in ITEM_BYTES:
        raise unsupported(
            f"The compiler does not cover {dtype} tensors, as in {builder.origin.title}.", builder.origin.place
        )
    return dtype
