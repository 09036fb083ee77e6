"""Classifies a task by the operators that its model runs and by how data flows between them."""

from collections.abc import Sequence
from typing import get_args

import torch

from generator.contract import Dtype, Family, Paradigm, Profile
from generator.tasks.observation import MATRIX_PRODUCTS, Call, Observation
from generator.tasks.recipes import storage_id
from generator.tasks.task import dtype_name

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
# Each family, with what marks it. The first that fits is the task's.
FAMILIES: list[tuple[str, Family]] = [
    ("convolution", "other"), ("matmul", "matmul"), ("softmax", "softmax"), ("norm", "normalization"),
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


def classify(observations: Sequence[Observation]) -> Profile:
    traits = set().union(*map(_traits, observations))
    family: Family = next((family for trait, family in FAMILIES if trait in traits), "other")
    dtypes = {dtype_name(tensor.dtype) for seen in observations for tensor in seen.inputs + seen.weights}
    names = (call.name for seen in observations for call in seen.calls if _computes(call))
    return Profile(
        path="simple" if family == "gather" else "complex",
        family=family,
        paradigms=[paradigm for paradigm, marks in PARADIGMS.items() if marks & traits],
        operators=list(dict.fromkeys(name.removeprefix("native_") for name in names)),
        dtypes=[dtype for dtype in get_args(Dtype) if dtype in dtypes],
    )


def _computes(call: Call) -> bool:
    allocates = not call.operands or call.name.endswith("_like") or call.name.startswith("new_")
    return not (call.operator.is_view or call.name == "unsafe_view" or allocates)


def _traits(seen: Observation) -> set[str]:
    calls = [call for call in seen.calls if _computes(call)]
    traits = {_kind(call) for call in calls} | _written_out_norms(calls)
    if any(_kind(call) == "pointwise" and _broadcast_operands(call) for call in calls):
        traits.add("broadcast")
    if len(calls) > 1:
        traits.add("chain")
    if not calls or any(not x.is_contiguous() for call in calls if call.name == "clone" for x in call.operands):
        traits.add("rearrangement")
    return traits


def _kind(call: Call) -> str:
    named = {
        "matmul": MATRIX_PRODUCTS, "convolution": {"convolution"}, "softmax": SOFTMAXES, "norm": NORMS,
        "gather": GATHERS, "scatter": SCATTERS, "rearrangement": REARRANGEMENTS, "pointwise": POINTWISE,
    }  # fmt: skip
    if kind := next((kind for kind, names in named.items() if call.name in names), None):
        return kind
    tags = {tag.name for tag in call.operator.tags}
    return next((tag for tag in ("pointwise", "reduction") if tag in tags), "other")


def _broadcast_operands(call: Call) -> list[torch.Tensor]:
    size = call.results[0].numel() if call.results else 0
    return [x for x in call.operands if x.numel() < size or (0 in x.stride() and size > 1)]


def _written_out_norms(calls: list[Call]) -> set[str]:
    """A reduction whose result is broadcast back is a norm, or a softmax if it sums exponentials."""
    carries: dict[int, set[str]] = {}
    found: set[str] = set()
    for call in calls:
        marks = set().union(*(carries.get(storage_id(operand), ()) for operand in call.operands))
        if _kind(call) == "reduction":
            marks |= {"softmax" if "exp" in marks or call.name == "logsumexp" else "norm"}
        elif _kind(call) == "pointwise":
            found.update(*(carries.get(storage_id(operand), ()) for operand in _broadcast_operands(call)))
            marks |= {"exp"} & {call.name}
        carries.update((storage_id(result), marks) for result in call.results)
    return found - {"exp"}
