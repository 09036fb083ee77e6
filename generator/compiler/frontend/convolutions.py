"""Stand-ins for the convolutions and `unfold`, with ATen's names and arguments, whose results are quick to trace.

PyTorch's own ask which memory format suits each size, which leaves conditions such as "more than one channel". And
each later operator multiplies out their lengths to compare strides, which takes many seconds at rank 3.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from generator.tasks.convolutions import Convolution, output_length

NAMESPACE = "opwright_tracing"
_NAMES = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
_PER_AXIS = {"stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}  # with their defaults
_BACKWARD = torch.ops.aten.convolution_backward
_LIBRARY = torch.library.Library(NAMESPACE, "DEF")


class QuickConvolutions(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if func in (_BACKWARD, _BACKWARD.default):
            return getattr(torch.ops, NAMESPACE).convolution_backward(*args, **(kwargs or {}))
        if func is torch.nn.functional.unfold:
            return _unfold(*args, **(kwargs or {}))
        if (name := getattr(func, "__name__", "")) not in _NAMES or func is not getattr(torch, name):
            return func(*args, **(kwargs or {}))
        given = _by_name(name, args, kwargs or {})
        if "transpose" in name:  # Its taps are chosen by their remainders, so these choose a variant anyway.
            given |= {key: list(map(int, given[key])) for key in ("stride", "dilation")}
        else:
            del given["output_padding"]
        return getattr(getattr(torch.ops, NAMESPACE), name)(**given)


def _overloads(name: str) -> list[Any]:
    packet = getattr(torch.ops.aten, name)
    return [getattr(packet, overload) for overload in packet.overloads()]


def _by_name(name: str, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with a number for each axis where one stands for all."""
    names = [argument.name for argument in _overloads(name)[0]._schema.arguments]
    given: dict[str, Any] = _PER_AXIS | dict(zip(names, args, strict=False)) | kwargs
    for key in _PER_AXIS:
        if not isinstance(given[key], str):
            numbers = list(given[key]) if isinstance(given[key], list | tuple) else [given[key]]
            given[key] = numbers * int(name[-2]) if len(numbers) == 1 else numbers
    return given


def _result(name: str, *args: Any, **kwargs: Any) -> torch.Tensor:
    given, rank, transposed = _by_name(name, args, kwargs), int(name[-2]), "transpose" in name
    x, weight, bias, groups = given["input"], given["weight"], given.get("bias"), given.get("groups", 1)
    split, whole = weight.shape[0], weight.shape[1] * groups
    inputs, outputs = (split, whole) if transposed else (whole, split)
    torch._check(x.shape[-rank - 1] == inputs)
    torch._check(bias is None or bias.shape[0] == outputs)
    lengths = list(x.shape[-rank:])
    for size in (*lengths, *weight.shape, groups, *given["stride"], *given["dilation"]):
        torch._check(size > 0)
    torch._check(split % groups == 0)
    if given["padding"] != "same":
        given["padding"] = [0] * rank if given["padding"] == "valid" else given["padding"]
        for dim, taps in enumerate(weight.shape[2:]):
            length = output_length(lengths[dim], taps, transposed, **{key: given[key][dim] for key in _PER_AXIS})
            torch._check(length > 0)
            # The maximum changes nothing, but is not multiplied out.
            lengths[dim] = torch.sym_max(length, 1)
    return x.new_empty((*x.shape[: -rank - 1], outputs, *lengths))


def _unfold(input: torch.Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Any:
    pairs = (each if isinstance(each, Sequence) else [each] * 2 for each in (kernel_size, dilation, padding, stride))
    return getattr(torch.ops, NAMESPACE).im2col(input, *(list(map(int, pair)) for pair in pairs))


def _patches(x: torch.Tensor, kernel: list[int], dilation: list[int], padding: list[int], stride: list[int]) -> Any:
    down, across = (
        output_length(size, taps, False, step, margin, gap, 0)
        for size, taps, step, margin, gap in zip(x.shape[-2:], kernel, stride, padding, dilation, strict=True)
    )
    torch._check(x.dim() in (3, 4))
    for size in (*x.shape[-3:], *kernel, *dilation, *stride, down, across):
        torch._check(size > 0)
    return x.new_empty((*x.shape[:-3], x.shape[-3] * kernel[0] * kernel[1], down * across))


def _gradients(*args: Any) -> tuple[torch.Tensor | None, ...]:
    given = {each.name: value for each, value in zip(_BACKWARD.default._schema.arguments, args, strict=True)}
    gradient, x, weight = args[:3]
    # While sizes are symbols, the rule's conditions stand for this check.
    if not any(isinstance(each, torch.SymInt) for each in tree_leaves([args, *(list(t.shape) for t in args[:3])])):
        Convolution(given, tuple(gradient.shape)).check()
    shapes = (x.shape, weight.shape, gradient.shape[1:2])
    return tuple(gradient.new_empty(shape) if wanted else None for shape, wanted in zip(shapes, args[-1], strict=True))


def _define(overload: Any, fake: Callable[..., Any]) -> None:
    schema = str(overload._schema).removeprefix("aten::")
    _LIBRARY.define(schema)
    torch.library.register_fake(f"{NAMESPACE}::{schema.partition('(')[0]}", fake, lib=_LIBRARY)


_define(_BACKWARD.default, _gradients)
_define(torch.ops.aten.im2col.default, _patches)
for _name in _NAMES:
    for _overload in _overloads(_name):
        _define(_overload, partial(_result, _name))
