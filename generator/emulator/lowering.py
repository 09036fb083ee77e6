"""Lowers a TileLang function to a Kernel with TileLang's own code generator, which needs no device."""

import math
import subprocess
from typing import Any

import clang_format
import msgspec
import tilelang
from tilelang import tvm
from tilelang.jit.adapter.wrapper import TLAscendSourceWrapper
from tvm import tirx

from generator.contract import Failure, FailureError
from generator.emulator.kernel import Allocation, Kernel, Memory, Parameter
from generator.emulator.signature import Signature

PASS_CONFIGS = "tilelang_pass_configs"  # the attribute in which TileLang itself keeps them
STYLE = "{BasedOnStyle: LLVM, ColumnLimit: 120, SortIncludes: Never, BreakStringLiterals: false}"
MEMORIES: dict[str, Memory] = {
    "shared": "UB", "shared.l1": "L1", "shared.l0a": "L0A", "shared.l0b": "L0B", "shared.l0c": "L0C",
}  # fmt: skip


def lower(function: tirx.PrimFunc) -> Kernel:
    target = tvm.target.Target({"kind": "ascend"})
    configs = dict(function.attrs.get(PASS_CONFIGS, {}))
    with tvm.transform.PassContext(opt_level=3, config=configs), target:
        lowered = tilelang.lower(function, target=target)
    name = str(function.attrs["global_symbol"])
    device_functions = list(lowered.device_mod.functions.values())
    allocations = _allocations(device_functions)
    wrapper = TLAscendSourceWrapper(
        tvm.IRModule({name: function}), lowered.kernel_source, target, lowered.device_mod, lowered.host_mod, configs
    )
    parameters = _parameters(Signature(function), device_functions)
    return _validated(Kernel(name, _formatted(wrapper.lib_code), parameters, allocations))


def _formatted(source: str) -> str:
    command = [clang_format.get_executable("clang-format"), f"--style={STYLE}", "--assume-filename=kernel.cpp"]
    return subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=True).stdout


def _validated(kernel: Kernel) -> Kernel:
    try:
        return msgspec.json.decode(msgspec.json.encode(kernel), type=Kernel)
    except msgspec.ValidationError as error:
        message = (
            f"Kernel {kernel.name!r}: it, its parameters and its buffers need ASCII names of at most 128 characters."
        )
        raise FailureError(Failure("A", "build", message)) from error


def _parameters(signature: Signature, device_functions: list[tirx.PrimFunc]) -> tuple[Parameter, ...]:
    written = {
        variable.name
        for function in device_functions
        for index, variable in enumerate(function.params)
        if index not in [int(read_only) for read_only in function.attrs.get("tl.readonly_param_indices", [])]
    }
    return tuple(
        Parameter(str(item.name), str(item.dtype), False)
        if isinstance(item, tirx.Var)
        else Parameter(str(item.data.name), str(item.dtype), True, item.data.name in written)
        for item in [*signature.declared, *signature.sizes]
    )


def _allocations(device_functions: list[tirx.PrimFunc]) -> tuple[Allocation, ...]:
    """Each memory's largest allocation."""
    nodes: list[Any] = []
    for function in device_functions:
        tirx.stmt_functor.post_order_visit(function.body, nodes.append)
    sizes: dict[Memory, int] = {}
    names: dict[Memory, dict[str, None]] = {}
    for node in nodes:
        if not isinstance(node, tirx.AllocBuffer | tirx.DeclBuffer):
            continue
        memory = MEMORIES.get(node.buffer.scope().removesuffix(".dyn"))
        if memory and isinstance(node, tirx.AllocBuffer):
            sizes[memory] = max(sizes.get(memory, 0), _constant_bytes(node.buffer))
        elif memory:
            names.setdefault(memory, {})[str(node.buffer.name)] = None
    return tuple(Allocation(memory, tuple(names.get(memory, ())), size) for memory, size in sizes.items())


def _constant_bytes(buffer: tirx.Buffer) -> int:
    if not all(isinstance(extent, tirx.IntImm) for extent in buffer.shape):
        message = f"The size of {buffer.name} depends on the arguments, which TileLang's C launcher cannot express."
        raise FailureError(Failure("B", "not_modelled", message))
    return (math.prod(extent.value for extent in buffer.shape) * buffer.dtype.bits * buffer.dtype.lanes + 7) // 8
