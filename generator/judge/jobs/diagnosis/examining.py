"""The job that reads a failed output for where its errors lie and what they look like. It runs no submitted code."""

from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy
import torch

from generator.contract import FailureError, Spread, WrongElement
from generator.contract.diagnoses import MAX_ELEMENTS
from generator.judge.data import Spec
from generator.judge.diagnosis.data import WRITERS, Examining, Findings
from generator.judge.jobs import common
from generator.judge.jobs.comparing import compare_output, pools, sides_of
from generator.judge.jobs.diagnosis.layouts import check_layouts
from generator.judge.jobs.diagnosis.regions import locate
from generator.judge.jobs.diagnosis.specimen import Specimen
from generator.judge.jobs.diagnosis.values import ENOUGH, check_values, fit_values, rounding
from generator.judge.jobs.precision import judge_floats
from generator.judge.jobs.telling import widened

FEW = 16  # elements of an output, whose values are then read over all its draws


def examine(job: Examining, scratch: Path) -> Findings:
    specimens = failing_draws(job)
    draw = worst_draw(specimens)
    specimen = specimens[draw]
    if not specimen.wrong.any():
        return Findings()
    findings = Findings(spread_of(specimen, job.output, _writers(job, draw, specimen)))
    if not specimen.unwritten.any():
        findings.extend(patterns_of(_pooled(list(specimens.values())) if specimen.golden.numel() <= FEW else specimen))
    return findings


def failing_draws(job: Examining) -> dict[int, Specimen]:
    """The first pool of draws in which the output fails, as the comparison pools them."""
    (entry,) = job.results.entries
    for pool in pools(entry.drawn.draws):
        actual, golden, own = (list(map(_real, side)) for side in sides_of(job.results, entry, pool, job.output))
        if compare_output(job.output, actual, golden, own).failure:
            break
    limits = limits_of(actual, golden, own)
    names = list(enumerate(entry.drawn.names[: entry.drawn.inputs]))
    return {
        draw: Specimen(
            widened(got),
            widened(wanted),
            *limits,
            {name: widened(common.given(job.inputs, entry, draw, n)) for n, name in names},
        )
        for draw, got, wanted in zip(pool, actual, golden, strict=True)
    }


def worst_draw(specimens: dict[int, Specimen]) -> int:
    return max(specimens, key=lambda draw: int(specimens[draw].wrong.sum()))


def limits_of(actual: list[torch.Tensor], golden: list[torch.Tensor], own: list[torch.Tensor]) -> tuple[float, float]:
    if not golden[0].is_floating_point():
        return 0.0, 0.0
    precision, _ = judge_floats(*([x.flatten() for x in xs] for xs in (actual, golden, own)))
    return precision.mean_limit, precision.max_limit


def spread_of(specimen: Specimen, output: int, writers: torch.Tensor | None = None) -> Spread:
    wrong, count = specimen.wrong, int(specimen.wrong.sum())
    part = locate(wrong.numpy(), None if writers is None else writers.numpy())
    state = "unwritten" if specimen.unwritten.any() else "wrong"
    text = f"{count:,} of the {wrong.numel():,} elements of output {output} {'is' if count == 1 else 'are'} {state}"
    ranked = specimen.errors.masked_fill(~wrong, -1).flatten().topk(min(MAX_ELEMENTS, count)).indices.tolist()
    worst = [_element(specimen, flat) for flat in ranked]
    return Spread(part.region, f"{text}: {part.words}.", output, count, wrong.numel(), part.axis, worst)


def patterns_of(specimen: Specimen) -> Findings:
    findings = Findings()
    for check, clue in check_values(specimen):
        findings.note(check, clue)
    # One account of the values is enough: a flipped sign is also a scale, and a shift is nearly a permutation.
    for check, clue in chain(fit_values(specimen), check_layouts(specimen)):
        findings.note(check, clue)
        if clue:
            return findings
    if specimen.golden.is_floating_point() and len(specimen.places) >= ENOUGH:
        findings.note("rounding", rounding(specimen))
    return findings


def _real(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype is torch.bool:  # so that a 2 is not taken for True
        return tensor.view(torch.uint8)
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _pooled(specimens: list[Specimen]) -> Specimen:
    actual, golden = (
        torch.cat([s.actual.flatten() for s in specimens]),
        torch.cat([s.golden.flatten() for s in specimens]),
    )
    return Specimen(actual, golden, specimens[0].mean_limit, specimens[0].max_limit)


def _writers(job: Examining, draw: int, specimen: Specimen) -> torch.Tensor | None:
    """A device keeps no such record, and it does not hold for a postprocessed output."""
    (entry,) = job.results.entries
    if not entry.drawn.draws[draw].outputs[job.output].dtype.startswith("complex"):
        with suppress(FailureError):
            name = common.output_file(entry.number, draw, job.output, WRITERS)
            return common.mapped(job.results.actual, name, Spec("int32", list(specimen.golden.shape)))
    return None


def _element(specimen: Specimen, flat: int) -> WrongElement:
    index = [int(each) for each in numpy.unravel_index(flat, specimen.golden.shape)]
    values = (x.flatten()[flat].item() for x in (specimen.actual, specimen.golden))
    got, wanted = (f"{value:.8g}" if isinstance(value, float) else str(value) for value in values)
    return WrongElement(index, "unwritten" if specimen.unwritten.flatten()[flat] else got, wanted)
