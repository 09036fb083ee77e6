"""Classifies a task by the operators that its model runs and by how data flows between them."""

from collections.abc import Sequence

import torch
from msgspec.structs import replace

from generator.contract import Profile
from generator.tasks.observation import Call, Observation
from generator.tasks.recipes import storage_id
from generator.tasks.task import dtype_name
from generator.traits import NAMED, profile


def classify(observations: Sequence[Observation]) -> Profile:
    traits = set().union(*map(_traits, observations))
    dtypes = {dtype_name(tensor.dtype) for seen in observations for tensor in seen.inputs + seen.weights}
    names = (call.name for seen in observations for call in seen.calls if _computes(call))
    written = dict.fromkeys((seen.input_names + seen.weight_names)[n] for seen in observations for n in seen.written)
    found = profile(traits, list(dict.fromkeys(name.removeprefix("native_") for name in names)), dtypes, list(written))
    return replace(found, npu_functions=sorted({name for seen in observations for name in seen.npu_functions}))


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
    if kind := next((kind for kind, names in NAMED.items() if call.name in names), None):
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
