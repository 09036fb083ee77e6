"""For each of TileLang's Ascend examples, a task that says what it computes, and how a candidate calls it."""

from typing import NamedTuple


class Example(NamedTuple):
    name: str
    parameters: str
    inputs: str
    model: str  # the body of Model.forward
    imports: str  # from under examples.ascend
    kernel: str  # compiled for `sizes`
    covers: str  # the sizes that the example is written for
    call: str  # the body of ModelNew.forward


def normal(dtype: str, *shapes: tuple[int, ...]) -> str:
    return ", ".join(f"torch.randn({shape}).to(torch.{dtype})" for shape in shapes)


def multiples(of: int, *sizes: str) -> str:
    return f"all(size and size % {of} == 0 for size in [{', '.join(sizes)}])"


def vector_add(mode: str) -> Example:
    return Example(
        f"Vector addition, {mode}", "a, b", normal("float32", (2**20,), (2**20,)), "return a + b",
        "example_vecadd import vector_add", f"tilelang.compile(vector_add(*sizes, {mode!r}), out_idx=-1)",
        multiples(2**19, "len(a)"), "return kernel(len(a))(a, b)",
    )  # fmt: skip


def gemm(dtype: str, result: str, **options: object) -> Example:
    accumulates = options.get("acc")
    allocate = f"c = torch.zeros(len(x), len(w), dtype=torch.{result}, device='npu')"
    return Example(
        " ".join(["GEMM", dtype, "to", result, *(f"{key}={value}" for key, value in options.items())]),
        "x, w", normal(dtype, (256, 512), (256, 512)), f"return (x.float() @ w.float().T).to(torch.{result})",
        "example_gemm import gemm",
        f"tilelang.compile(gemm(*sizes, {dtype!r}, {result!r}, **{options}), out_idx={None if accumulates else -1})",
        multiples(256, "*x.shape", "len(w)"),
        f"{allocate}\nkernel(*x.shape, len(w))(x, w, c)\nreturn c" if accumulates
        else "return kernel(*x.shape, len(w))(x, w)",
    )  # fmt: skip


def split_k(ordered: bool) -> Example:
    return Example(
        f"Split-K GEMM, {'ordered' if ordered else 'atomic'}", "x, w", normal("bfloat16", (512, 4096), (512, 4096)),
        "return x.float() @ w.float().T", "example_gemm_splitk import gemm_splitk",
        f"tilelang.compile(gemm_splitk(*sizes, 8, {ordered}), out_idx=-1)",
        f"{multiples(512, 'len(x)', 'len(w)')} and {multiples(2048, 'x.shape[1]')}",
        "return kernel(*x.shape, len(w))(x, w)",
    )  # fmt: skip


def cast(mode: str) -> Example:
    model = """groups = x.unflatten(1, (-1, 128))
scale = groups.abs().amax(2, keepdim=True).clamp(min=1e-4) / 448
return [(groups / scale).flatten(1).to(torch.float8_e4m3fn), scale.squeeze(2)]"""
    return Example(
        f"Cast to float8, {mode}", "x", normal("float32", (32, 1024)), model,
        "example_per_token_cast_to_fp8 import per_token_cast_to_fp8", f"per_token_cast_to_fp8(*sizes, {mode!r})",
        f"{multiples(32, 'len(x)')} and {multiples(1024, 'x.shape[1]')}", "return kernel(*x.shape)(x)",
    )  # fmt: skip


ATTENTION = "torch.softmax(q @ k.T * 128**-0.5, -1) @ v"
HEADS = f"{multiples(512, 'len(q)')} and {multiples(1024, 'len(k)')} and q.shape[1] == v.shape[1] == 128"


def attention(name: str, result: str, **options: object) -> Example:
    return Example(
        name, "q, k, v", normal("bfloat16", (512, 128), (1024, 128), (1024, 128)),
        f"return ({ATTENTION}).to(torch.{result})", "flash_attention.core import flash_attention_fwd",
        f"tilelang.compile(flash_attention_fwd(*sizes, 128, out_dtype={result!r}, **{options}), -1, pass_configs=FAST)",
        HEADS, "return kernel(len(q), len(k))(q, k, v)",
    )  # fmt: skip


RMS_NORM = Example(
    "RMSNorm", "x, weight", normal("float32", (128, 4096), (4096,)),
    "scale = (x.square().mean(1) + 1e-6).rsqrt()\nreturn x * scale[:, None] * weight, scale",
    "example_rmsnorm import rms_norm_fwd", "tilelang.compile(rms_norm_fwd(*sizes), out_idx=[1, 3])",
    multiples(64, "*x.shape"), "y, scale = kernel(*x.shape)(x.flatten(), weight, 1e-6)\nreturn y.view_as(x), scale",
)  # fmt: skip
BACKWARD = Example(
    "Attention, backward", "q, k, v, grad", normal("bfloat16", (512, 128), (1024, 128), (1024, 128), (512, 128)),
    """weights = torch.softmax(q @ k.T * 128**-0.5, -1)
scores = weights * (grad @ v.T - (grad * (weights @ v)).sum(1, keepdim=True)) * 128**-0.5
return scores @ k, scores.T @ q, weights.T @ grad""",
    "flash_attention import core, core_bwd",
    """[tilelang.compile(program, outputs, pass_configs=FAST) for program, outputs in [
        (core.flash_attention_fwd(*sizes, 128, out_dtype="bfloat16", return_lse=True), [3, 4]),
        (core_bwd.flash_attention_bwd_preprocess(sizes[0]), [2]),
        (core_bwd.flash_attention_bwd_fused_dq_atomic_staged(*sizes), [])]]""",
    HEADS,
    """forward, prepare, backward = kernel(len(q), len(k))
out, lse = forward(q, k, v)
results = torch.zeros_like(q), torch.empty_like(k), torch.empty_like(v)
backward(q, k, v, grad, lse, prepare(out, grad), *results)
return results""",
)  # fmt: skip
PREFILL = Example(
    "FlashMLA, prefill", "q, kv, indices",
    normal("bfloat16", (4, 64, 512), (256, 512)) + ", torch.randint(256, (4, 128), dtype=torch.int32)",
    """chosen = kv[indices]
scores = q.float() @ chosen.float().mT * 512**-0.5
return [scores.softmax(-1).bfloat16() @ chosen, scores.amax(-1), scores.logsumexp(-1)]""",
    "flashmla.prefill import compile_prefill", "compile_prefill(*sizes, sink=False)",
    f"len(q) and len(kv) and q.shape[1:] == (64, 512) and {multiples(64, 'indices.shape[1]')}",
    """unused = q.new_zeros(64, dtype=torch.float32), indices.new_zeros(len(q))
return kernel(len(q), len(kv), indices.shape[1])(q, kv, indices, *unused)""",
)  # fmt: skip
EXAMPLES = [
    vector_add("simt"),
    vector_add("simd"),
    RMS_NORM,
    gemm("float8_e4m3fn", "float32"),
    gemm("bfloat16", "float32"),
    gemm("bfloat16", "bfloat16"),
    gemm("float32", "float32"),
    gemm("bfloat16", "float32", acc=True),
    gemm("float32", "float32", hf32="nearest_even"),  # rounds a float32 task's inputs, so the judge must refuse it
    split_k(ordered=False),
    split_k(ordered=True),
    cast("simt"),
    cast("simd"),
    attention("Attention", "float32"),
    attention("Grouped-query attention", "bfloat16", num_blocks=4),
    attention("The same, scheduled by hand", "bfloat16", num_blocks=4, manual_schedule=True),
    BACKWARD,
    PREFILL,
]
