"""A loaded task: builds its model and arguments for a case, either without data or with seeded values."""

import inspect
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from generator.contract import CapturedPart
from generator.tasks.captured import Captured
from generator.tasks.case import Case
from generator.tasks.errors import bad_task, blamed_on
from generator.tasks.recipes import Recipe, Tape
from generator.tasks.weights import MAX_WEIGHT_BYTES, ZeroedMemory, vary_constant_weights, weights_of


def forward_signature(model_class: type[nn.Module]) -> inspect.Signature:
    signature = inspect.signature(model_class.forward)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def without_data(model_class: type[nn.Module], case: Case) -> nn.Module:
    """An instance in eval mode whose weights are on the meta device, each contiguous and in memory of its own."""
    with Tape().recording():
        model = model_class(*tree_map_only(Recipe, lambda recipe: recipe.draw(seed=0), case.init)).eval()
    for weight in weights_of(model).values():
        if weight.is_meta:
            weight.data = torch.empty(weight.shape, dtype=weight.dtype, device="meta")
    return model


@dataclass(frozen=True)
class Task:
    folder: Path
    model_class: type[nn.Module]
    cases: list[Case]
    weights: dict[str, torch.Tensor] = field(default_factory=dict)  # captured from a real model, by state_dict name
    oracle: Callable[..., Any] | None = None  # gives the true result from forward's arguments in float64
    uncompared: dict[int, str] = field(default_factory=dict)  # outputs whose values the task leaves open, by position

    def case(self, name: str) -> Case:
        return next(case for case in self.cases if case.name == name)

    def example(self, case: Case) -> tuple[nn.Module, list[Any]]:
        """The model in eval mode and its positional arguments, with every tensor on the meta device."""
        with blamed_on(self.folder), chdir(self.folder):
            model = without_data(self.model_class, case)
        if (size := sum(weight.nbytes for weight in weights_of(model).values())) > MAX_WEIGHT_BYTES:
            message = f"The weights take {size / 2**30:,.1f} GiB; the limit is {MAX_WEIGHT_BYTES >> 30} GiB."
            raise bad_task("too_large", message)
        return model, tree_map_only(Recipe, Recipe.meta, case.args)

    def model(self, case: Case, seed: int) -> nn.Module:
        """The model in eval mode with random weights."""
        init = tree_map_only(Recipe, lambda recipe: recipe.draw(seed), case.init)
        torch.default_generator.manual_seed(seed)
        with blamed_on(self.folder), chdir(self.folder), ZeroedMemory():
            model = self.model_class(*init).eval()
        vary_constant_weights(model)
        return model

    def captured_slots(self, case: Case) -> set[int]:
        """The sizes that captured tensors fix."""
        inputs = {number for number, recipe in enumerate(case.inputs) if isinstance(recipe, Captured)}
        slots = enumerate(case.slots)
        return {at for at, slot in slots if (self.weights if slot.in_constructor else slot.tensor in inputs)}

    def captured(self, case: Case) -> CapturedPart | None:
        """What the case has real values for. It has none once any of their sizes has changed."""
        own, now = (case.original or case).sizes, case.sizes
        if any(own[slot] != now[slot] for slot in self.captured_slots(case)):
            return None
        if any(isinstance(recipe, Captured) for recipe in case.inputs):
            return "inputs and weights" if self.weights else "inputs"
        return "weights" if self.weights else None

    def parameter_names(self, case: Case) -> list[str]:
        parameters = forward_signature(self.model_class).parameters.values()
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        return [names[index] if index < len(names) else f"arg{index}" for index in range(len(case.args))]

    def input_names(self, case: Case) -> list[str]:
        """For each of `case.inputs`, the parameter that it is passed in."""
        named = zip(self.parameter_names(case), case.args, strict=True)
        return [name for name, value in named for leaf in tree_leaves(value) if isinstance(leaf, Recipe)]

    def describe(self, case: Case) -> str:
        """Such as "x: float16[128, 128], dim=-1"."""
        parts = [
            f"{name}: {_shown(value)}" if isinstance(value, Recipe) else f"{name}={_shown(value)}"
            for name, value in zip(self.parameter_names(case), case.args, strict=True)
        ]
        constructor = f"; Model({', '.join(map(_shown, case.init))})" if case.init else ""
        return ", ".join(parts) + constructor


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _shown(value: Any) -> str:
    if isinstance(value, Recipe):
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value)[:80]
