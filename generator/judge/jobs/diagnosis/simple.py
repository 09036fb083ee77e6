"""Draws one plain set of inputs in place of a case's own, for an experiment on what a failure depends on."""

from collections.abc import Callable
from pathlib import Path

import torch

from generator.judge.data import EXPECTED, INPUTS, Draw, Drawn, Trial
from generator.judge.jobs import common, ties
from generator.tasks import Task
from generator.tasks.reference import Reference
from generator.tasks.weights import weights_of

SIMPLIFY: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "zeros": torch.zeros_like,
    "ones": torch.ones_like,
    "small": lambda values: values / (16 * values.nan_to_num(0, 0, 0).abs().max()).clamp(min=1),
    "positive": torch.abs,
}


def draw_simple(task: Task, trial: Trial, number: int, seed: int, scratch: Path) -> Drawn:
    """Integer inputs and the weights are drawn as usual."""
    case = common.case_of(task, trial)
    reference, simplify = Reference(task, case, seed), SIMPLIFY[trial.purpose]
    inputs = [
        simplify(x.float()).to(x.dtype) if x.is_floating_point() and x.numel() else x for x in reference.draw(seed)
    ]
    weights = weights_of(reference.model)
    specs = [common.spec_of(tensor) for tensor in [*inputs, *weights.values()]]
    for place, tensor in enumerate([*inputs, *weights.values()]):
        common.save(tensor, scratch / INPUTS / common.given_file(number, 0, place))
    expected = reference.expected(inputs)
    for side, tensors in (("golden", expected.golden), ("own", expected.own)):
        for place, tensor in enumerate(tensors):
            common.save(tensor, scratch / EXPECTED / common.output_file(number, 0, place, side))
    tied = ties.save(expected.ties, scratch / EXPECTED, number, 0)
    draws = [Draw(False, [common.spec_of(tensor) for tensor in expected.own], ties=tied)]
    names, postprocess = [*task.input_names(case), *weights], hasattr(reference.model, "postprocess_output")
    aliases = common.aliases_in(reference.seen)
    return Drawn(specs, names, len(inputs), expected.structure, draws, postprocess, aliases=aliases)
