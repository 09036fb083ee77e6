"""The kernels of TileLang's source archive that have published times, at the published sizes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

FAST_MATH = {"tl.enable_fast_math": True}
HEAD, TOP_K = 128, 640


class Example(NamedTuple):
    name: str
    published_us: float
    held_out: bool
    compiled: Callable[[], Any]
    operations: int = 0  # in bfloat16
    indices: Callable[[], dict[str, np.ndarray]] | None = None  # for a kernel whose copies depend on them


def compile_with(module: str, function: str, *arguments: Any, configs: Any = None, **options: Any) -> Any:
    program = getattr(import_module(module), function)(*arguments, **options)
    return import_module("tilelang").compile(program, target="ascend", pass_configs=configs)


def attention(name: str, published_us: float, queries: int, keys: int, **options: Any) -> Example:
    def compiled() -> Any:
        return compile_with("core", "flash_attention_fwd", queries, keys, HEAD, configs=FAST_MATH, **options)

    return Example(name, published_us, False, compiled, 4 * queries * keys * HEAD)


def backward(published_us: float, queries: int, keys: int) -> Example:
    def compiled() -> Any:
        return compile_with("core_bwd", "flash_attention_bwd_fused_dq_atomic_staged", queries, keys, configs=FAST_MATH)

    return Example("Grouped-query attention, backward", published_us, True, compiled, 10 * queries * keys * HEAD)


def gemm(tflops: float, m: int, n: int, k: int) -> Example:
    name, operations = f"GEMM, {m:,} x {n:,} x {k:,}", 2 * m * n * k
    return Example(
        name, operations / tflops / 1e6, True, lambda: compile_with("example_gemm", "gemm", m, k, n), operations
    )


def cast(gb_per_s: float, m: int, n: int) -> Example:
    def compiled() -> Any:
        return import_module("example_per_token_cast_to_fp8").per_token_cast_to_fp8(m, n)

    return Example(f"Cast to float8, {m:,} x {n:,}", (5 * m * n + m * n // 32) / gb_per_s / 1e3, True, compiled)


def sparse(name: str, tflops: float, queries: int, indices: Callable[[], Any], *sizes: int, **options: Any) -> Example:
    def compiled() -> Any:
        return compile_with("examples.ascend.flashmla.kernel", "sparse_attention", queries, *sizes, **options)

    operations = 4 * queries * 64 * TOP_K * 512
    return Example(name, operations / tflops / 1e6, True, compiled, operations, indices)


def chosen(sequences: int, queries: int, tokens: int, count: int) -> np.ndarray:
    """For each query, different tokens of its own sequence."""
    order = np.random.default_rng(0).random((sequences, queries, tokens), np.float32).argsort()[..., :count]
    return (order + tokens * np.arange(sequences)[:, None, None]).astype(np.int32)


GQA = {"out_dtype": "bfloat16", "num_blocks": 32}
EXAMPLES = [
    attention("Attention, 4,096 x 128", 26.8, 4096, 4096, out_dtype="float32"),
    attention("Grouped-query attention", 3030, 32 * 8192, 8192, **GQA),
    attention("The same, scheduled by hand", 3125, 32 * 8192, 8192, manual_schedule=True, **GQA),
    backward(6402.9, 32 * 8192, 8192),
    gemm(222.0, 1024, 1024, 1024),
    gemm(425.8, 4096, 4096, 4096),
    gemm(431.4, 8192, 8192, 8192),
    gemm(425.0, 4096, 7168, 2048),
    cast(2316.4, 1024, 4096),
    cast(3041.8, 4096, 4096),
    cast(3206.0, 4096, 8192),
    cast(3294.7, 8192, 8192),
    sparse("FlashMLA, prefill", 405, 4096, lambda: {"Indices": chosen(1, 4096, 4096, TOP_K)}, 4096, TOP_K),
    sparse(
        "FlashMLA, decode", 362, 2048,
        lambda: {"Indices": chosen(512, 4, 256, 128), "ExtraIndices": chosen(512, 4, 2048, 512)},
        512 * (256 + 2048), 128,
        kv_format="fp8", extra_topk=512, extra_format="fp4",
        kv_storage_bytes=512 * 256 * 528, extra_storage_bytes=512 * 2048 * 288,
    ),
]  # fmt: skip
