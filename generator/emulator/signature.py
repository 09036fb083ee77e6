"""Checks a call's arguments as a launch on the device would, and works out the sizes that they imply."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from tilelang import tvm
from tvm import tirx

Value = torch.Tensor | int | float


class Signature:
    def __init__(self, function: tirx.PrimFunc) -> None:
        self.name = str(function.attrs["global_symbol"])
        self.declared = [function.buffer_map.get(parameter, parameter) for parameter in function.params]
        buffers = [item for item in self.declared if isinstance(item, tirx.Buffer)]
        extents = [
            *(size for item in buffers for size in item.shape),
            *(step for item in buffers for step in item.strides),
        ]
        scalars = {item.name for item in self.declared if isinstance(item, tirx.Var)}
        # TileLang's launcher takes these after the declared parameters, in this order.
        self.sizes = list({v.name: v for v in extents if isinstance(v, tirx.Var) and v.name not in scalars}.values())

    def bind(self, given: Sequence[Any], outputs: Sequence[int], device: str) -> list[Value]:
        """The launcher's arguments, with fresh tensors at the positions in `outputs`."""
        positions = [index for index in range(len(self.declared)) if index not in outputs]
        if len(given) != len(positions):
            raise TypeError(f"Kernel {self.name} takes {len(positions)} arguments, but {len(given)} were given.")
        values = dict(zip(positions, given, strict=True))
        known: dict[str, Any] = {}
        for index, value in values.items():
            if isinstance(item := self.declared[index], tirx.Var):
                values[index] = known[item.name] = self._scalar(item, value)
        tensors = [
            (self.declared[at], value) for at, value in values.items() if isinstance(self.declared[at], tirx.Buffer)
        ]
        for buffer, tensor in tensors:
            self._check_type(buffer, tensor, device)
        _learn_sizes(tensors, known)
        for buffer, tensor in tensors:
            self._check_layout(buffer, tensor, known)
        for index in outputs:
            buffer = self.declared[index]
            shape = [self._evaluate(size, known) for size in buffer.shape]
            values[index] = torch.empty(shape, dtype=buffer.dtype.as_torch(), device=device)
            _learn_sizes([(buffer, values[index])], known)
        sizes = [self._scalar(size, self._evaluate(size, known)) for size in self.sizes]
        return [*(values[index] for index in range(len(self.declared))), *sizes]

    def _scalar(self, variable: tirx.Var, value: Any) -> int | float:
        dtype, where = str(variable.dtype), f"Kernel {self.name}: {variable.name}"
        if "float" in dtype and isinstance(value, numbers.Real):
            return float(value)
        if not isinstance(value, numbers.Integral):
            raise TypeError(f"{where} must be {dtype}, not {type(value).__name__}.")
        if "int" in dtype and not (limits := torch.iinfo(getattr(torch, dtype))).min <= int(value) <= limits.max:
            raise ValueError(f"{where} is {value}, which does not fit in {dtype}.")
        return int(value)

    def _check_type(self, buffer: tirx.Buffer, tensor: Any, device: str) -> None:
        where = f"Kernel {self.name}: {buffer.name}"
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{where} must be a tensor, not {type(tensor).__name__}.")
        if tensor.device.type != device:
            raise ValueError(f"{where} is on {tensor.device.type}, and must be on {device}.")
        if tensor.dtype != buffer.dtype.as_torch():
            raise TypeError(f"{where} must be {buffer.dtype}, not {str(tensor.dtype).removeprefix('torch.')}.")
        if tensor.dim() != len(buffer.shape):
            raise ValueError(f"{where} must have {len(buffer.shape)} dimensions, not {tensor.dim()}.")

    def _check_layout(self, buffer: tirx.Buffer, tensor: torch.Tensor, known: dict[str, Any]) -> None:
        where = f"Kernel {self.name}: {buffer.name}"
        shape = [self._evaluate(size, known) for size in buffer.shape]
        if shape != list(tensor.shape):
            raise ValueError(f"{where} must have shape {shape}, not {list(tensor.shape)}.")
        if not buffer.strides and not tensor.is_contiguous():
            raise ValueError(f"{where} must be contiguous.")
        strides = [self._evaluate(step, known) for step in buffer.strides]
        if tensor.numel() and any(
            size > 1 and a != b for size, a, b in zip(shape, strides, tensor.stride(), strict=False)
        ):
            raise ValueError(f"{where} must have strides {strides}, not {list(tensor.stride())}. Is it contiguous?")

    def _evaluate(self, expression: tirx.PrimExpr, known: dict[str, Any]) -> int:
        if isinstance(expression, tirx.IntImm):
            return expression.value
        variables = tirx.analysis.undefined_vars(expression)
        if unknown := [variable.name for variable in variables if variable.name not in known]:
            raise ValueError(f"Kernel {self.name}: no argument gives the size {unknown[0]}.")
        if isinstance(expression, tirx.Var):
            return known[expression.name]
        constants = {variable: tirx.const(known[variable.name], variable.dtype) for variable in variables}
        return tvm.arith.Analyzer().simplify(tirx.stmt_functor.substitute(expression, constants)).value


def _learn_sizes(tensors: list[tuple[tirx.Buffer, torch.Tensor]], known: dict[str, Any]) -> None:
    """The first mention of a size binds it. The stride of an axis of length 1 is arbitrary, so it comes last."""
    sizes = [pair for buffer, tensor in tensors for pair in zip(buffer.shape, tensor.shape, strict=True)]
    strides = [
        (length <= 1, step, actual)
        for buffer, tensor in tensors
        for step, actual, length in zip(buffer.strides, tensor.stride(), tensor.shape, strict=False)
    ]
    for expression, actual in [*sizes, *(row[1:] for row in sorted(strides, key=lambda row: row[0]))]:
        if isinstance(expression, tirx.Var):
            known.setdefault(expression.name, actual)
