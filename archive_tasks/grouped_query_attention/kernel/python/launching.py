"""Launches the package's kernels: from their libraries on the current stream or, under the emulator, from source."""

import ctypes
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent
FLOATS = {"float32": ctypes.c_float, "float64": ctypes.c_double}


class Kernels:
    """`kernels.build_<name>()` gives that kernel, as the TileLang design's function of that name does."""

    def __getattr__(self, builder: str) -> Callable[[], "Kernel"]:
        return functools.partial(_kernel, builder.removeprefix("build_"))


@functools.cache
def _kernel(name: str) -> "Kernel":
    return Kernel(json.loads((HERE / "kernels.json").read_text(encoding="utf-8"))[name])


class Kernel:
    def __init__(self, description: dict[str, Any]) -> None:
        self.name, self.parameters = description["name"], description["parameters"]
        self._description = description

    def __call__(self, *given: Any) -> None:
        devices = {value.device for value in given if isinstance(value, torch.Tensor)}
        if len(devices) > 1 or any(device.type != "npu" for device in devices):
            raise ValueError(f"The tensors must be on one NPU, but are on {' and '.join(sorted(map(str, devices)))}.")
        arguments = [*given, *(_size(given, each["mentions"]) for each in self.parameters[len(given) :])]
        for parameter, value in zip(self.parameters, arguments, strict=True):
            if not parameter["is_buffer"] and "int" in parameter["dtype"] and _c_type(parameter)(value).value != value:
                raise ValueError(f"{self.name}: {parameter['name']} is {value}, which is no {parameter['dtype']}.")
        self._launch(arguments)

    @functools.cached_property
    def _launch(self) -> Callable[[list[Any]], None]:
        if emulated := getattr(torch.get_device_module("npu"), "emulated_kernel", None):
            return emulated(self._description | {"source": (HERE / f"{self.name}.asc").read_text(encoding="utf-8")})
        if not (path := HERE / f"lib{self.name}.so").exists():
            raise RuntimeError(f"{__package__} was built without CANN. Source its set_env.sh, and build it again.")
        library = ctypes.CDLL(str(path))
        library.call.argtypes = [*map(_c_type, self.parameters), ctypes.c_void_p]
        library.get_last_error.restype = ctypes.c_char_p
        self._check(library, library.init())
        return functools.partial(self._on_device, library)

    def _on_device(self, library: ctypes.CDLL, arguments: list[Any]) -> None:
        npu, device = torch.get_device_module("npu"), next(x.device for x in arguments if isinstance(x, torch.Tensor))
        values = [value.data_ptr() if isinstance(value, torch.Tensor) else value for value in arguments]
        with npu.device(device):
            self._check(library, library.call(*values, npu.current_stream(device).npu_stream))

    def _check(self, library: ctypes.CDLL, status: int) -> None:
        if status:
            raise RuntimeError(f"{self.name} was not launched: {library.get_last_error().decode(errors='replace')}")


def _size(given: tuple[Any, ...], mentions: list[tuple[int, int, bool]]) -> int:
    """The stride of an axis of length 1 is arbitrary, so it is taken last."""
    at, dim, is_stride = min(mentions, key=lambda each: each[2] and given[each[0]].shape[each[1]] <= 1)
    return int(given[at].stride(dim) if is_stride else given[at].shape[dim])


def _c_type(parameter: dict[str, Any]) -> Any:
    if parameter["is_buffer"]:
        return ctypes.c_void_p
    return FLOATS.get(parameter["dtype"]) or getattr(ctypes, f"c_{parameter['dtype']}")
