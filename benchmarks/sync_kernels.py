"""The kernels that sync_mutations.py mutates: TileLang's examples and the archive's, at sizes of a few tiles a core."""

import importlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tilelang
import torch

from generator.compiler.emit.runtime import load_module
from generator.emulator import hook
from generator.emulator.kernel import Kernel

ARCHIVE = Path(__file__).resolve().parents[1] / "archive_tasks"
Launch = tuple[str, Kernel, list[int | float]]  # each buffer is given by its bytes
# The module in examples/ascend, its function, and the arguments.
EXAMPLES: dict[str, tuple[str, str, list[Any]]] = {
    "vector add, SIMD": ("example_vecadd", "vector_add", [2**21, "simd"]),
    "vector add, SIMT": ("example_vecadd", "vector_add", [2**21, "simt"]),
    "RMSNorm": ("example_rmsnorm", "rms_norm_fwd", [256, 4096]),
    "cast to float8, SIMD": ("example_per_token_cast_to_fp8", "per_token_cast_simd", [4096, 1024]),
    "GEMM, unit flags": ("example_gemm", "gemm", [2560, 768, 2048, "bfloat16", "bfloat16"]),
    "GEMM, pipe flags": ("example_gemm", "gemm", [2560, 768, 2048, "bfloat16", "float32", False, None, False]),
    "GEMM, mixed": ("example_gemm", "gemm", [2560, 768, 2048]),
    "split-K GEMM, atomic": ("example_gemm_splitk", "gemm_splitk", [512, 1024, 512, 4, False]),
    "split-K GEMM, in turns": ("example_gemm_splitk", "gemm_splitk", [512, 1024, 512, 4, True]),
    "flash attention": ("example_mha", "mha", [128, 768]),
    "flash attention, scheduled by hand": ("example_gqa_manual_schedule", "manual_schedule_gqa", [128, 2, 768, 128, 1]),
    "attention backward, first step": ("core_bwd", "flash_attention_bwd_preprocess", [32768]),
    "attention backward": ("core_bwd", "flash_attention_bwd_fused_dq_atomic_staged", [768, 256]),
}
# Each task's dtype, and the shapes of its inputs in each call.
TASKS = {
    "add_rms_norm": (torch.bfloat16, [[(1024, 2001), (1024, 2001), (2001,)], [(130, 20001), (130, 20001), (20001,)]]),
    "clamped_swiglu": (torch.float16, [[(1024, 3001), (1024, 3001)]]),
    "linear_squared_relu": (torch.float16, [[(2500, 700), (2000, 700)]]),
    "logit_softcap": (torch.float32, [[(64, 50257)]]),
    "masked_softmax": (torch.float16, [[(8, 256, 1001), (256, 1001)], [(2, 70, 40001), (70, 40001)]]),
    "token_absmax_scale": (torch.float16, [[(2048, 1001)], [(130, 40001)]]),
}


def launches(source: Path) -> list[Launch]:
    called: list[tuple[Kernel, list[Any]]] = []
    hook.install(lambda kernel, arguments: called.append((kernel, arguments)), "cpu")
    for task, (dtype, calls) in TASKS.items():
        sys.path.insert(0, str(ARCHIVE / task))
        model = load_module(ARCHIVE / task / "model_new_tilelang.py").ModelNew()
        for shapes in calls:
            model(*(torch.empty(shape, dtype=dtype) for shape in shapes))
    ours = {
        kernel.name: (kernel.name, kernel, [getattr(value, "nbytes", value) for value in arguments])
        for kernel, arguments in called
    }
    return [*_examples(source / "examples" / "ascend"), *ours.values()]


def _examples(folder: Path) -> Iterator[Launch]:
    sys.path += [str(folder), str(folder / "flash_attention")]
    for name, (module, function, arguments) in EXAMPLES.items():
        made = getattr(importlib.import_module(module), function)(*arguments)
        if not isinstance(made, hook.Compiled):
            made = tilelang.compile(made, pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
        buffers = [made.prim_func.buffer_map.get(parameter) for parameter in made.prim_func.params]
        sizes = [1.0 if held is None else math.prod(map(int, held.shape)) * held.dtype.bits // 8 for held in buffers]
        yield name, made.program, sizes
