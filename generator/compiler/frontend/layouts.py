"""Keeps PyTorch's questions about memory layout from becoming conditions on the sizes.

Its C++ asks whether a size is 1 each time that it tests a tensor for contiguity. The answer decides whether to copy,
and not what is computed, but each would cost a variant of its own. The model's own questions come through Python or
`AskingForOnes`, and a variant checks each size at 0 anyway.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any
from unittest import mock

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from generator.compiler.frontend.trace import operator_name
from generator.tasks.recipes import by_name

_COPY_OR_VIEW = ("reshape", "reshape_as", "flatten", "ravel", "contiguous")


@contextmanager
def ignoring_layout() -> Iterator[None]:
    guard = SymNode.guard_bool

    def guard_unless_of_layout(node: SymNode, file: str, line: int) -> bool:
        test = node.expr
        if file.endswith("SymInt.h") and isinstance(test, sympy.Eq | sympy.Ne) and node.has_hint():
            differ = bool(node.hint) == isinstance(test, sympy.Ne)
            if differ and _meet_only_at_size_0_or_1(*test.args):
                return bool(node.hint)
        return bool(guard(node, file, line))

    with mock.patch.object(SymNode, "guard_bool", guard_unless_of_layout):
        yield


def _meet_only_at_size_0_or_1(left: sympy.Expr, right: sympy.Expr) -> bool:
    """Whether one is the other times some sizes, as two strides are, or a count of elements is compared with 0."""
    if 0 in (left, right):
        return bool((left + right).is_Mul and not (left + right).has(sympy.Add))
    return any(sympy.denom(ratio) == 1 and ratio.as_coeff_Mul()[0] == 1 for ratio in (left / right, right / left))


def depends_on_layout(program: ExportedProgram) -> bool:
    """Whether the model changes, in place, either side of what PyTorch copies for some sizes and shares for others."""
    shared: set[Node] = set()
    for node in program.graph.nodes:
        if node.op == "call_function" and operator_name(node) in _COPY_OR_VIEW:
            shared.add(_base(node))
        elif shared.intersection(map(_base, _changed(node))):
            return True
    return False


def _changed(node: Node) -> list[Node]:
    if not isinstance(node.target, torch._ops.OpOverload):
        return []
    given = by_name(node.target, node.args, dict(node.kwargs))
    written = (each.name for each in node.target._schema.arguments if each.alias_info and each.alias_info.is_write)
    return [each for each in tree_leaves([given.get(name) for name in written]) if isinstance(each, Node)]


def _base(node: Node) -> Node:
    """The tensor that `node` may be a view of."""
    if node.op != "call_function" or not node.args or not isinstance(source := node.args[0], Node):
        return node
    is_view = not isinstance(node.target, torch._ops.OpOverload) or any(
        result.alias_info for result in node.target._schema.returns
    )
    return _base(source) if is_view else node


class AskingForOnes(TorchFunctionMode):
    """Leaves a condition where the model can see whether a size is 1, in a squeeze's shape or in `is_contiguous`."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.Tensor.is_contiguous and not result:
            _ones(args[0], range(args[0].dim()))
        elif func in (torch.squeeze, torch.Tensor.squeeze) and args and args[0].dim():
            x, dims = args[0], [*args[1:], *dict(kwargs or {}).values()]
            ones = _ones(x, tree_leaves(dims) if dims else range(x.dim()))
            if result.dim() > x.dim() - len(ones):  # PyTorch keeps a size that only comes to 1, as a pooled one may
                return reduce(lambda rest, dim: rest.select(dim, 0), reversed(ones), x)
        return result


def _ones(x: torch.Tensor, dims: Sequence[int]) -> list[int]:
    """Those of `dims` whose size is 1. A size that depends on the data is not asked."""
    sizes = {dim % x.dim(): x.shape[dim] for dim in dims}
    return sorted(dim for dim, size in sizes.items() if not has_free_unbacked_symbols(size) and size == 1)
