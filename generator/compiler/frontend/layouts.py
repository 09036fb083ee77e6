"""Keeps PyTorch's questions about memory layout from becoming conditions on the sizes.

Its C++ asks whether a size is 1 each time that it tests a tensor for contiguity. The answer decides whether to copy,
and not what is computed, but each would cost a variant of its own. The model's own questions come through Python, the
rule for `squeeze` states its condition itself, and a variant checks each size at 0 anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.sym_node import SymNode
from torch.utils._pytree import tree_leaves

from generator.compiler.frontend.trace import operator_name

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
    """Whether the model changes, in place, what PyTorch copies for some sizes and shares for others."""
    changed = [node.args[0] for node in program.graph.nodes if _is_mutable(node) and node.args]
    return any(map(_may_be_shared, tree_leaves(changed)))


def _is_mutable(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _may_be_shared(node: Any) -> bool:
    if not isinstance(node, Node) or node.op != "call_function":
        return False
    is_view = not isinstance(node.target, torch._ops.OpOverload) or any(
        result.alias_info for result in node.target._schema.returns
    )
    return is_view and (operator_name(node) in _COPY_OR_VIEW or _may_be_shared(node.args[0]))
