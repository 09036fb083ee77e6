"""Kernels in these tests run on CPU tensors, written either in TileLang or directly in Ascend C."""

import pytest
import torch

from generator.emulator import emulate
from generator.emulator.kernel import Allocation, Kernel, Parameter

C_TYPES = {"float32": "float", "float16": "half", "int32": "int32_t", "int64": "int64_t", "uint8": "uint8_t"}
SOURCE = """\
#include <tl_templates/ascend/common.h>
#include <tl_templates/ascend/debug.h>
{helpers}
extern "C" __global__ {geometry} void probe_kernel({declared}) {{
  __ubuf__ float *ub = (__ubuf__ float *)0;
{body}
}}
extern "C" int call({declared}, void *stream) {{
  probe_kernel<<<{blocks}, {ub_bytes}, stream>>>({names});
  return 0;
}}
"""


@pytest.fixture(autouse=True)
def emulated():
    torch.manual_seed(0)
    emulate.install("cpu")


@pytest.fixture
def ascend_c():
    """Run a kernel body on named tensors, of which those named out* are writable. Returns the kernel and its report."""

    def run(body, *, helpers="", geometry="__vector__", blocks=1, ub_bytes=1024, allocations=(), **tensors):
        parameters = tuple(
            Parameter(name, str(tensor.dtype).removeprefix("torch."), True, name.startswith("out"))
            for name, tensor in tensors.items()
        )
        declared = ", ".join(f"__gm__ {C_TYPES[item.dtype]} *{item.name}" for item in parameters)
        source = SOURCE.format(**locals(), names=", ".join(tensors))
        kernel = Kernel("probe", source, parameters, (Allocation("UB", ("ub",), ub_bytes), *allocations))
        return kernel, emulate.run(kernel, list(tensors.values()))

    return run
