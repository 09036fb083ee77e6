"""Checks a call's arguments as a launch on the device would, and works out the sizes that they imply."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from tilelang import tvm
from tvm import tirx

Value = torch.Tensor | int | float
# torch holds two float4 values in a byte, under any of these types.
PACKED_TYPES = {"torch.float4_e2m1fn_x2", "torch.int8", "torch.uint8"}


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
        # The launcher takes these after the declared parameters: first those that stand alone, as TileLang's does.
        alone = [extent for extent in extents if isinstance(extent, tirx.Var)]
        inside = [variable for extent in extents for variable in _variables(extent)]
        self.sizes = list({v.name: v for v in [*alone, *inside] if v.name not in scalars}.values())

    def mentions(self, size: tirx.Var) -> tuple[tuple[int, int, bool], ...]:
        """Where a size stands alone as a buffer's extent or stride."""
        buffers = [(at, item) for at, item in enumerate(self.declared) if isinstance(item, tirx.Buffer)]
        return tuple(
            (at, dim, is_stride)
            for is_stride in (False, True)
            for at, buffer in buffers
            for dim, extent in enumerate(buffer.strides if is_stride else buffer.shape)
            if isinstance(extent, tirx.Var) and extent.name == size.name
        )

    def bind(self, given: Sequence[Any], outputs: Sequence[int], device: str) -> list[Value]:
        """The launcher's arguments, with fresh tensors at the positions in `outputs`, and empty ones for None."""
        positions = [index for index in range(len(self.declared)) if index not in outputs]
        if len(given) != len(positions):
            raise TypeError(f"Kernel {self.name} takes {len(positions)} arguments, but {len(given)} were given.")
        values = dict(zip(positions, given, strict=True))
        known: dict[str, Any] = {}
        for index, value in values.items():
            if isinstance(item := self.declared[index], tirx.Var):
                values[index] = known[item.name] = self._scalar(item, value)
        buffers = {at: self.declared[at] for at in values if isinstance(self.declared[at], tirx.Buffer)}
        tensors = [(buffer, values[at]) for at, buffer in buffers.items() if values[at] is not None]
        for buffer, tensor in tensors:
            self._check_type(buffer, tensor, device)
        _learn_sizes(tensors, known)
        for at, buffer in buffers.items():
            if values[at] is None:
                values[at] = torch.empty(0, dtype=buffer.dtype.as_torch(), device=device)
                unseen = [v.name for extent in [*buffer.shape, *buffer.strides] for v in _variables(extent)]
                known = dict.fromkeys(unseen, 0) | known
        for buffer, tensor in tensors:
            self._check_layout(buffer, tensor, known)
        for index in outputs:
            buffer = self.declared[index]
            shape = [self._evaluate(size, known) for size in buffer.shape]
            shape[-1:] = [-(-size // _per_element(buffer)) for size in shape[-1:]]
            values[index] = torch.empty(shape, dtype=buffer.dtype.as_torch(), device=device)
            _learn_sizes([(buffer, values[index])], known)
        sizes = [self._scalar(size, self._evaluate(size, known)) for size in self.sizes]
        return [*(values[index] for index in range(len(self.declared))), *sizes]

    def _scalar(self, variable: tirx.Var, value: Any) -> int | float:
        dtype, where = str(variable.dtype), f"Kernel {self.name}: {variable.name}"
        if dtype == "handle" and (value is None or isinstance(value, torch.Tensor)):
            return 0 if value is None else value.data_ptr()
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
        packed = _per_element(buffer) > 1 and str(tensor.dtype) in PACKED_TYPES
        if tensor.dtype != buffer.dtype.as_torch() and not packed:
            raise TypeError(f"{where} must be {buffer.dtype}, not {str(tensor.dtype).removeprefix('torch.')}.")
        if tensor.dim() != len(buffer.shape):
            raise ValueError(f"{where} must have {len(buffer.shape)} dimensions, not {tensor.dim()}.")

    def _check_layout(self, buffer: tirx.Buffer, tensor: torch.Tensor, known: dict[str, Any]) -> None:
        where = f"Kernel {self.name}: {buffer.name}"
        shape = [self._evaluate(size, known) for size in buffer.shape]
        given_shape, given_strides = _layout(buffer, tensor)
        if shape != given_shape:
            raise ValueError(f"{where} must have shape {shape}, not {given_shape}.")
        if not buffer.strides and not tensor.is_contiguous():
            raise ValueError(f"{where} must be contiguous.")
        strides = [self._evaluate(step, known) for step in buffer.strides]
        if tensor.numel() and any(
            size > 1 and a != b for size, a, b in zip(shape, strides, given_strides, strict=False)
        ):
            raise ValueError(f"{where} must have strides {strides}, not {given_strides}. Is it contiguous?")

    def _evaluate(self, expression: tirx.PrimExpr, known: dict[str, Any]) -> int:
        if isinstance(expression, tirx.IntImm):
            return expression.value
        variables = _variables(expression)
        if unknown := [variable.name for variable in variables if variable.name not in known]:
            raise ValueError(f"Kernel {self.name}: no argument gives the size {unknown[0]}.")
        if isinstance(expression, tirx.Var):
            return known[expression.name]
        constants = {variable: tirx.const(known[variable.name], variable.dtype) for variable in variables}
        return tvm.arith.Analyzer().simplify(tirx.stmt_functor.substitute(expression, constants)).value


def _variables(expression: tirx.PrimExpr) -> list[tirx.Var]:
    return [] if isinstance(expression, tirx.IntImm) else list(tirx.analysis.undefined_vars(expression))


def _per_element(buffer: tirx.Buffer) -> int:
    """How many of the buffer's elements one of torch's holds."""
    return 2 if buffer.dtype.bits * buffer.dtype.lanes == 4 else 1


def _layout(buffer: tirx.Buffer, tensor: torch.Tensor) -> tuple[list[int], list[int]]:
    """The tensor's shape and strides, counted in the buffer's elements."""
    shape, strides, packing = list(tensor.shape), list(tensor.stride()), _per_element(buffer)
    shape[-1:] = [size * packing for size in shape[-1:]]
    strides[:-1] = [step * packing for step in strides[:-1]]
    return shape, strides


def _learn_sizes(tensors: list[tuple[tirx.Buffer, torch.Tensor]], known: dict[str, Any]) -> None:
    """The first mention of a size binds it. The stride of an axis of length 1 is arbitrary, so it comes last."""
    layouts = [(buffer, *_layout(buffer, tensor)) for buffer, tensor in tensors]
    sizes = [pair for buffer, shape, _ in layouts for pair in zip(buffer.shape, shape, strict=True)]
    strides = [
        (length <= 1, step, actual)
        for buffer, shape, steps in layouts
        for step, actual, length in zip(buffer.strides, steps, shape, strict=False)
    ]
    mentions = [*sizes, *(row[1:] for row in sorted(strides, key=lambda row: row[0]))]
    for expression, actual in mentions:
        if isinstance(expression, tirx.Var):
            known.setdefault(expression.name, actual)
    for expression, actual in mentions:
        _solve(expression, actual, known)


def _solve(expression: tirx.PrimExpr, actual: int, known: dict[str, Any]) -> None:
    """Bind a size that appears only as `factor * size + offset`. The layout's check refuses a remainder."""
    variables = _variables(expression)
    if len(variables) != 1 or variables[0].name in known:
        return
    terms = tvm.arith.detect_linear_equation(expression, variables)
    if terms and all(isinstance(term, tirx.IntImm) for term in terms) and terms[0].value:
        known[variables[0].name] = (actual - terms[1].value) // terms[0].value
