"""Finds the tensors that a kernel reaches by address, through `T.ptr` arguments or tables of them."""

import gc
import re
from collections.abc import Iterator

import msgspec
import torch

from generator.emulator.kernel import Argument, Buffer, Kernel, Parameter

# How TileLang writes the cast from an integer to a pointer.
MAKES_POINTERS = re.compile(r"\(\s*(?:__gm__\s+\w+|void)\s*\*\s*\*\s*\)")


def with_pointees(
    kernel: Kernel, values: list[torch.Tensor | int | float], device: str
) -> tuple[Kernel, list[Argument]]:
    """The kernel with one more buffer for each live tensor whose address it was given, and those buffers."""
    pointees = _live_storages(set(_addresses(kernel, values)), device)
    parameters = [Parameter(f"tensor_at_{pointee.address:x}", "uint8", True, True) for pointee in pointees]
    return msgspec.structs.replace(kernel, parameters=(*kernel.parameters, *parameters)), list(pointees)


def _addresses(kernel: Kernel, values: list[torch.Tensor | int | float]) -> Iterator[int]:
    for parameter, value in zip(kernel.parameters, values, strict=True):
        if parameter.dtype == "handle":
            yield int(value)
        elif isinstance(value, torch.Tensor) and "int64" in parameter.dtype and MAKES_POINTERS.search(kernel.source):
            yield from value.cpu().flatten().tolist()


def _live_storages(addresses: set[int], device: str) -> list[Buffer]:
    if not addresses:
        return []
    tensors = (item for item in gc.get_objects() if type(item) in (torch.Tensor, torch.nn.Parameter))
    storages = (t.untyped_storage() for t in tensors if t.device.type == device and t.layout == torch.strided)
    live = {Buffer(storage.data_ptr(), storage.nbytes()) for storage in storages}
    return sorted(one for one in live if any(0 <= address - one.address < one.bytes for address in addresses))
