"""From the kinds of operator that a model has to its family and paradigms. This needs no torch."""

import re
from collections.abc import Collection, Sequence, Set
from typing import get_args

from generator.contract import Dtype, Family, Paradigm, Profile

MATRIX_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot"}
CONVOLUTIONS = {"convolution", "convolution_backward"}
SOFTMAXES = {"softmax", "log_softmax", "safe_softmax"}
NORMS = {"native_layer_norm", "native_group_norm", "native_batch_norm", "fused_rms_norm"}
GATHERS = {"gather", "index", "index_select", "embedding", "take", "nonzero", "repeat_interleave", "masked_select"}
SCATTERS = {
    "scatter", "scatter_add", "scatter_reduce", "index_put", "index_add", "index_copy", "index_fill",
    "embedding_dense_backward",
}  # fmt: skip
REARRANGEMENTS = {"cat", "stack", "repeat", "flip", "roll", "constant_pad_nd"}
# PyTorch gives these no `pointwise` tag, although they are.
POINTWISE = {
    "to_copy", "copy", "fill", "gelu", "hardswish", "log_sigmoid_forward", "prelu_kernel", "glu", "masked_fill",
    "floor_divide",
}  # fmt: skip
NAMED = {
    "matmul": MATRIX_PRODUCTS, "convolution": CONVOLUTIONS, "softmax": SOFTMAXES, "norm": NORMS,
    "gather": GATHERS, "scatter": SCATTERS, "rearrangement": REARRANGEMENTS, "pointwise": POINTWISE,
}  # fmt: skip
# Each family, with what marks it. The first that fits is the task's.
FAMILIES: list[tuple[str, Family]] = [
    ("convolution", "convolution"), ("matmul", "matmul"), ("softmax", "softmax"), ("norm", "normalization"),
    ("reduction", "reduction"), ("gather", "gather"), ("scatter", "gather"), ("other", "other"),
    ("rearrangement", "other"), ("pointwise", "elementwise"),
]  # fmt: skip
PARADIGMS: dict[Paradigm, set[str]] = {
    "Elementwise": {"pointwise"},
    "Broadcast": {"broadcast"},
    "Reduction": {"reduction", "softmax", "norm"},
    "Contraction": {"matmul", "convolution"},
    "LayoutTransform": {"rearrangement"},
    "IndexGather": {"gather"},
    "ScatterUpdate": {"scatter"},
    "NumericalStable": {"softmax", "norm"},
    "FusedComposite": {"softmax", "norm", "chain"},
}
# These paradigms follow from one operator's name, and have no bearing on the family.
MARKED_BY: dict[Paradigm, str] = {
    "ArgReduce": r"argmax|argmin",
    "Padding": r"constant_pad_nd|(reflection|replication)_pad\dd",
    "Interpolation": r"upsample_.*|grid_sampler.*",
    "MaskPredicate": r"where|masked_(fill|select|scatter)|tri[lu]",
    "SortSelect": r"sort|topk|kthvalue|(nan)?median",
    "Histogram": r"histc|histogram.*|bincount",
    "SlidingWindow": r"(adaptive_)?(avg|max)_pool\dd.*|im2col|convolution.*",
    "Recurrence": r"cum(sum|prod|max|min)(_helper)?|logcumsumexp",
    "Spectral": r"fft_.*",
    "RandomSampling": r"bernoulli|multinomial|normal|uniform|exponential",
    "VariableOutput": r"nonzero|masked_select|unique.*",
}


def profile(traits: Set[str], operators: list[str], dtypes: Collection[str], written: Sequence[str] = ()) -> Profile:
    family: Family = next((family for trait, family in FAMILIES if trait in traits), "other")
    paradigms = [paradigm for paradigm, marks in PARADIGMS.items() if marks & traits]
    paradigms += [each for each, mark in MARKED_BY.items() if any(re.fullmatch(mark, name) for name in operators)]
    return Profile(
        path="simple" if family == "gather" else "complex",
        family=family,
        paradigms=[*paradigms, "Stateful"] if written else paradigms,
        operators=operators,
        dtypes=[dtype for dtype in get_args(Dtype) if dtype in dtypes],
        written=list(written),
    )
