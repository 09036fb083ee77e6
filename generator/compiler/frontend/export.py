"""Calls `torch.export` so that as much as possible of a case stays a run-time value."""

import inspect
import io
import math
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
import torch
from torch import nn
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as tracing

from generator.compiler.errors import FOREIGN_TENSOR, unsupported
from generator.compiler.frontend.call import Call
from generator.compiler.frontend.trace import Trace, operator_name
from generator.compiler.frontend.updates import OneByOne, aliases_of
from generator.contract import FailureError

_SYMBOLIC = (torch.SymInt, torch.SymFloat)


def trace(call: Call, source: Path, covered: Collection[str]) -> Trace:
    """`covered` are the operators to keep whole; any other is decomposed, if PyTorch knows how."""
    # Without this, tracing assumes that no size is 0 or 1, and a branch on that leaves no condition behind.
    with (
        tracing.patch(backed_size_oblivious=True),
        torch.no_grad(),
        _true_shape_of_nll_loss(),
        _symbolic_builtins(call.model),
    ):  # type: ignore[attr-defined]
        try:
            free, program = _export_with_free_numbers(call)
            aliases = aliases_of(program)
            if any(operator_name(node) not in covered or _changes(node) for node in _computing_nodes(program)):
                program = program.run_decompositions(_decompositions(covered))
        except FailureError:
            raise
        except Exception as error:
            raise _refusal(error, source) from None
    return Trace(call, program, _traced_leaves(call, free), source, aliases)


@contextmanager
def _true_shape_of_nll_loss() -> Iterator[None]:
    """PyTorch's own meta kernel takes ATen's `reduction` for `size_average`, and so always gives a single value."""
    loss, meta = torch.ops.aten.nll_loss.default, torch._C.DispatchKey.Meta
    with (
        mock.patch.dict(loss.py_kernels, {meta: lambda *args: torch.ops.aten.nll_loss_forward(*args)[0]}),
        mock.patch.dict(loss._dispatch_cache, clear=True),
    ):
        yield


@contextmanager
def _symbolic_builtins(model: nn.Module) -> Iterator[None]:
    """`len(x)`, `sqrt(size)` and `torch.tensor(size)` want plain numbers, which would fix that size for good."""
    make_tensor = torch.tensor

    def length(value: Any) -> Any:
        return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() else len(value)

    def root(sqrt: Any) -> Any:
        return lambda value, **options: (
            torch.sym_sqrt(value) if isinstance(value, _SYMBOLIC) else sqrt(value, **options)
        )

    def tensor(data: Any, **options: Any) -> torch.Tensor:
        shape, number = ((1,), data[0]) if isinstance(data, list | tuple) and len(data) == 1 else ((), data)
        # On `x.device`, which is the meta device here, a constant would lose its value.
        if isinstance(number, _SYMBOLIC) or (isinstance(number, int | float) and str(options.get("device")) == "meta"):
            return torch.full(shape, number, **options)  # type: ignore[arg-type]
        return make_tensor(data, **options)

    names = inspect.unwrap(type(model).forward).__globals__
    with (
        mock.patch.dict(names, len=names.get("len", length)),
        mock.patch.object(math, "sqrt", root(math.sqrt)),
        mock.patch.object(numpy, "sqrt", root(numpy.sqrt)),
        mock.patch.object(torch, "tensor", tensor),
    ):
        yield


def _export_with_free_numbers(call: Call) -> tuple[list[str], ExportedProgram]:
    """Free each number that can be traced without changing the graph, as an `isinstance` check would."""
    program = _export(call, [])
    baked = [operator_name(node) for node in _computing_nodes(program)]
    numbers = [path for path, value in call.leaves().items() if isinstance(value, float) or _may_be_size(value)]
    free: list[str] = []
    for group in [numbers, *([path] for path in numbers if len(numbers) > 1)]:
        if set(group) <= set(free):
            continue
        try:
            with redirect_stderr(io.StringIO()):  # where export prints each graph that it gives up on
                attempt = _export(call, free + group)
        except Exception:
            continue
        if [operator_name(node) for node in _computing_nodes(attempt)] == baked:
            free, program = free + group, attempt
    return free, program


def _may_be_size(value: Any) -> bool:
    return isinstance(value, int) and value >= 2


def _traced_leaves(call: Call, free: Collection[str]) -> dict[str, Any]:
    return {path: value for path, value in call.leaves().items() if isinstance(value, torch.Tensor) or path in free}


def _export(call: Call, free: Collection[str]) -> ExportedProgram:
    leaves = _traced_leaves(call, free)

    class Flat(nn.Module):
        def forward(self, *inputs: Any) -> Any:
            # Export bakes a float in, but follows one that is read out of a tensor.
            pairs = zip(leaves.items(), inputs, strict=True)
            with OneByOne():
                return call.with_leaves(
                    {path: x.item() if isinstance(old, float) else x for (path, old), x in pairs}
                ).run()

    inputs = tuple(map(_example, leaves.values()))
    return torch.export.export(Flat(), inputs, dynamic_shapes=(tuple(map(_dynamic, inputs)),) if inputs else None)


def _example(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.empty(value.shape, dtype=value.dtype, device="meta")
    return torch.tensor(value, dtype=torch.float64) if isinstance(value, float) else value


def _dynamic(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return {dim: Dim.AUTO for dim, size in enumerate(value.shape) if size > 1}
    return Dim.AUTO


def _computing_nodes(program: ExportedProgram) -> list[torch.fx.Node]:
    graphs = (module.graph for module in program.graph_module.modules())
    calls = (node for graph in graphs for node in graph.nodes if isinstance(node.target, torch._ops.OperatorBase))
    return [node for node in calls if isinstance(node.meta.get("val"), torch.Tensor | list | tuple)]


def _changes(node: torch.fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _decompositions(covered: Collection[str]) -> Any:
    table = torch.export.default_decompositions()
    for overload in [each for each in table if each.overloadpacket.__name__ in covered]:
        table.pop(overload)
    return table


def _refusal(error: Exception, source: Path) -> FailureError:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(source)
    ]
    place = f"{Path(frames[-1].filename).relative_to(source)}:{frames[-1].lineno}" if frames else None
    if "data-dependent" in str(error):
        return unsupported("The compiler does not cover a forward whose flow depends on the values in a tensor.", place)
    if "device" in str(error) and "meta" in str(error):
        return unsupported(FOREIGN_TENSOR, place)
    reason = str(error).strip().partition("\n")[0][:300]
    return unsupported(f"torch.export could not trace the model: {type(error).__name__}: {reason}", place)
