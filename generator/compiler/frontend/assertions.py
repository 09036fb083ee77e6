"""Lets export pass `assert tensor.item() == size`, which a kernel then tests."""

import dis
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from unittest import mock

import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols


@contextmanager
def assertions_assumed() -> Iterator[None]:
    decide = torch.SymBool.__bool__

    def truth(condition: torch.SymBool) -> bool:
        is_open = isinstance(condition.node.expr, sympy.Eq) and has_free_unbacked_symbols(condition)
        # A frame in a local variable would keep its callers' tensors alive, and export would lose track of them.
        if not (is_open and _is_asserting(sys._getframe(1))):
            return decide(condition)
        torch._check(condition)
        if has_free_unbacked_symbols(condition):
            raise RuntimeError("The assertion is data-dependent, and does not equate one value with a size.")
        return True

    with mock.patch.object(torch.SymBool, "__bool__", truth):
        yield


def is_asserted(node: Node) -> bool:
    """Whether it reads an integer out of a tensor, which the trace has then taken to equal a size."""
    reads = getattr(node.target, "overloadpacket", None) in (torch.ops.aten.item, torch.ops.aten._local_scalar_dense)
    value = node.meta.get("val")
    return reads and isinstance(value, torch.SymInt | int) and not has_free_unbacked_symbols(value)


def _is_asserting(frame: FrameType) -> bool:
    """Whether the test that `frame` is making fails an `assert` if it is false."""
    following = (each for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
    return next(each for each in following if "JUMP" not in each.opname).opname == "LOAD_ASSERTION_ERROR"
