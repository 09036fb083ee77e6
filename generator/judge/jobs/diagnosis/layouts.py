"""Checks of whether the wrong elements are right ones in the wrong places."""

from collections.abc import Iterator
from itertools import combinations

import torch

from generator.contract import Clue
from generator.judge.jobs.diagnosis.specimen import Specimen
from generator.judge.jobs.diagnosis.values import ENOUGH, Result

REACH = 2**16  # elements either way
VOTERS = 32
SORTED_ELEMENTS = 2**22
AXES = 6
BALANCE = 0.02  # errors that only move values about cancel in a sum, where others add up as a random walk


def check_layouts(specimen: Specimen) -> Iterator[Result]:
    if len(specimen.places) < 2 * ENOUGH:
        return
    yield "shift", _shift(specimen)
    if 1 < specimen.golden.dim() <= AXES:
        yield "transposed", _transposed(specimen)
    if specimen.golden.numel() <= SORTED_ELEMENTS:
        yield "permuted", _permuted(specimen)


def _shift(specimen: Specimen) -> Clue | None:
    golden, places = specimen.golden.flatten(), specimen.places
    distance = _likeliest_distance(specimen)
    predicted = golden[(places + distance).clamp(0, len(golden) - 1)].double()
    agrees = (specimen.got - predicted).abs() <= 2 * specimen.tolerance * predicted.abs()
    # Where a row or the tensor ends, a shifted read takes something else.
    if agrees.double().mean() < 0.75 or len(specimen.got[agrees].unique()) < ENOUGH:
        return None
    row = specimen.golden.shape[-1]
    rows = f" ({abs(distance) // row:,} of its rows)" if distance % row == 0 else ""
    text = f"{agrees.double().mean():.0%} of the wrong elements hold the value expected {abs(distance):,} places{rows}"
    hint = "an offset or an index that is off by that much, or a buffer that still holds another tile."
    return Clue("shift", f"{text} {'later' if distance > 0 else 'earlier'} in the flattened output.", hint)


def _likeliest_distance(specimen: Specimen) -> int:
    """A few wrong elements each vote for every distance at which their value is expected."""
    golden, votes = specimen.golden.flatten(), torch.zeros(2 * REACH + 1)
    every = max(len(specimen.places) // VOTERS, 1)
    for place, got in zip(specimen.places[::every].tolist(), specimen.got[::every].tolist(), strict=True):
        start = max(place - REACH, 0)
        near = (golden[start : place + REACH + 1].double() - got).abs_() <= 2 * specimen.tolerance * abs(got)
        votes[start - place + REACH :][: len(near)] += near
    votes[REACH] = -1
    distances = (votes == votes.max()).nonzero().flatten() - REACH
    return int(distances[distances.abs().argmin()])


def _transposed(specimen: Specimen) -> Clue | None:
    golden = specimen.golden
    for first, second in combinations(range(golden.dim()), 2):
        if specimen.is_explained_by(specimen.at_places(golden.transpose(first, second))):
            text = f"The output is the expected one with axes {first} and {second} swapped in memory."
            return Clue("transposed", text, "swapped strides or indices.")
    return None


def _permuted(specimen: Specimen) -> Clue | None:
    got, wanted = (x.flatten().double().nan_to_num(0, 0, 0) for x in (specimen.actual, specimen.golden))
    if any((gaps := got**power - wanted**power).sum().abs() > BALANCE * gaps.norm() for power in (1, 2)):
        return None
    ordered = wanted.sort().values
    if ((got.sort().values - ordered).abs() > 2 * specimen.tolerance * (ordered.abs() + ordered.abs().mean())).any():
        return None
    hint = "tiles stored at each other's places, or lanes left interleaved by a cast."
    return Clue("permuted", "The output holds the expected values, in another order.", hint)
