"""Lets PyTorch run a forward's NumPy calls, so that they can be traced, watched and repeated in float64."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy
import torch
from torch.utils._pytree import tree_map

# PyTorch's versions of these give other values than NumPy's for NaN or below zero.
UNLIKE = {"sign", "heaviside", "cbrt", "unique", "convolve"}


@dataclass
class Arrays:
    used: bool = False


@contextmanager
def numpy_as_torch() -> Iterator[Arrays]:
    """Within it, `x.numpy()` gives an array that still holds the tensor."""
    arrays = Arrays()

    def array(tensor: torch.Tensor, force: bool = False) -> Any:
        arrays.used = True
        return _library().ndarray(tensor)

    with (
        mock.patch.object(torch.Tensor, "numpy", array),
        mock.patch.object(torch, "from_numpy", _taking_arrays(torch.from_numpy, torch.as_tensor)),
        mock.patch.object(torch, "as_tensor", _taking_arrays(torch.as_tensor, _converted)),
        mock.patch.object(torch, "tensor", _taking_arrays(torch.tensor, functools.partial(_converted, copy=True))),
    ):
        yield arrays


def agrees(ours: torch.Tensor, numpys: torch.Tensor, in_values: bool) -> bool:
    """Whether a result means the same as NumPy's own. How precise it is, the judge decides."""
    if (ours.dtype, ours.shape) != (numpys.dtype, numpys.shape):
        return False
    scale = numpys.double().abs().nan_to_num(0, 0).mean().nan_to_num().item()
    return not in_values or torch.allclose(ours.double(), numpys.double(), 0.01, 0.01 * scale, equal_nan=True)


def _converted(tensor: torch.Tensor, dtype: torch.dtype | None = None, device: Any = None, copy: bool = False) -> Any:
    return tensor.to(dtype or tensor.dtype, copy=copy)


def _is_array(value: Any) -> bool:
    return type(value).__module__.startswith("torch._numpy") and isinstance(value, _library().ndarray)


def _taking_arrays(make: Callable[..., Any], convert: Callable[..., Any]) -> Callable[..., Any]:
    def made(data: Any, *args: Any, **options: Any) -> Any:
        return convert(data.tensor, *args, **options) if _is_array(data) else make(data, *args, **options)

    return made


@functools.cache
def _library() -> Any:
    """PyTorch's own implementation of NumPy, with the hooks by which NumPy hands calls over to it."""
    from torch import _numpy

    hooks = {
        "__array_function__": lambda _self, function, _types, args, kwargs: _call(function, args, kwargs),
        "__array_ufunc__": _apply,
        "__array__": lambda array, dtype=None, copy=None: numpy.array(_real(array, "array"), dtype, copy=copy),
        "__getattr__": _missing,
    }
    for name, hook in hooks.items():
        setattr(_numpy.ndarray, name, hook)
    _share_dtypes(_numpy.DType)
    return _numpy


def _share_dtypes(dtype_class: Any) -> None:
    """Each library takes the other's dtypes."""
    initialise = dtype_class.__init__

    def from_either(self: Any, dtype: Any) -> None:
        is_numpys = isinstance(dtype, numpy.dtype) or (isinstance(dtype, type) and issubclass(dtype, numpy.generic))
        initialise(self, numpy.dtype(dtype).name if is_numpys else dtype)

    dtype_class.__init__ = from_either
    dtype_class.dtype = property(lambda self: numpy.dtype(self.name))


def _apply(_array: Any, function: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    return _call(function, args, kwargs) if method == "__call__" else _for_real(getattr(function, method), args, kwargs)


def _call(function: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    package = getattr(function, "__module__", "numpy").removeprefix("numpy").strip(".")
    twin = getattr(getattr(_library(), package, None) if package else _library(), function.__name__, None)
    if twin is not None and "out" not in kwargs and function.__name__ not in UNLIKE:
        try:
            return twin(*args, **kwargs)
        except NotImplementedError:
            pass
    return _for_real(function, args, kwargs)


def _for_real(function: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    args, kwargs = tree_map(lambda value: _real(value, function.__name__), (args, kwargs))
    return function(*args, **kwargs)


def _missing(array: Any, name: str) -> Any:
    if name.startswith("_") or not hasattr(numpy.ndarray, name):
        raise AttributeError(name)
    return getattr(_real(array, f"ndarray.{name}"), name)


def _real(value: Any, wanted_by: str) -> Any:
    if not _is_array(value):
        return value
    if value.tensor.is_meta:
        raise NotImplementedError(f"numpy.{wanted_by} needs a tensor's values, and has no equivalent in PyTorch")
    return torch._C.TensorBase.numpy(value.tensor.detach())
