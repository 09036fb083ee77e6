"""Forgives a candidate the choices that a sort or its kin leaves open: among equal values, and of an unsorted order."""

from dataclasses import dataclass
from pathlib import Path

import torch

from generator.judge.data import Comparing, Entry, Spec, Tie
from generator.judge.jobs import common
from generator.judge.jobs.precision import excess, judge_floats
from generator.tasks.ties import NO_SLOT, Ties


def save(found: dict[int, Ties], folder: Path, entry: int, draw: int) -> dict[int, Tie]:
    for number, ties in found.items():
        common.save(ties.ranked, folder / common.output_file(entry, draw, number, "ranked"))
        common.save(ties.slots, folder / common.output_file(entry, draw, number, "slots"))
    return {
        number: Tie(common.spec_of(t.ranked), t.width, t.ranking, t.holds_indices, t.computed, t.running, t.descending)
        for number, t in found.items()
    }


@dataclass(frozen=True)
class _Ranked:
    """The elements of one output that come from a ranking, flat."""

    tie: Tie
    values: torch.Tensor
    places: torch.Tensor  # in the output
    slots: torch.Tensor
    actual: torch.Tensor

    @property
    def rows(self) -> torch.Tensor:
        return self.slots // self.tie.width

    def at(self, indices: torch.Tensor) -> torch.Tensor:
        return self.values[self.rows, indices.long().clamp(0, self.values.shape[1] - 1)]


def settled(job: Comparing, entry: Entry, draw: int, number: int, actual: torch.Tensor) -> torch.Tensor:
    """The candidate's output, with the golden one's choice wherever its own is as good."""
    ties = entry.drawn.draws[draw].ties
    if number not in ties:
        return actual
    ranked = _load(job, entry, draw, number)
    chosen = ranked.actual
    if ranked.tie.descending is not None:
        # Values move with their indices, so that a value beside another's index still fails.
        partners = [n for n, tie in ties.items() if tie.ranking == ranked.tie.ranking and tie.holds_indices]
        loaded = (_load(job, entry, draw, partner) for partner in partners)
        chosen = _in_order(chosen, next((each for each in loaded if each.slots.equal(ranked.slots)), ranked))
    if ranked.tie.holds_indices:
        sides = (common.result(job.expected, entry, draw, number, side) for side in ("golden", "own"))
        golden, own = (side.flatten()[ranked.places] for side in sides)
        chosen = chosen if chosen.equal(golden) else golden.where(_is_as_good(ranked, chosen, golden, own), chosen)
    return actual.flatten().index_put((ranked.places,), chosen).view(actual.shape)


def _load(job: Comparing, entry: Entry, draw: int, number: int) -> _Ranked:
    tie, actual = entry.drawn.draws[draw].ties[number], common.result(job.actual, entry, draw, number, "actual")
    values = common.mapped(job.expected, common.output_file(entry.number, draw, number, "ranked"), tie.ranked)
    name = common.output_file(entry.number, draw, number, "slots")
    slots = common.mapped(job.expected, name, Spec("int64", [actual.numel()]))
    places = (slots != NO_SLOT).nonzero().flatten()
    return _Ranked(tie, values, places, slots[places], actual.flatten()[places])


def _in_order(elements: torch.Tensor, leader: _Ranked) -> torch.Tensor:
    keys = leader.at(leader.actual) if leader.tie.holds_indices else leader.actual
    order = keys.argsort(stable=True, descending=bool(leader.tie.descending))
    order = order[leader.rows[order].argsort(stable=True)]
    return elements.index_put((leader.slots.argsort(stable=True),), elements[order])


def _is_as_good(ranked: _Ranked, chosen: torch.Tensor, golden: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    got, wanted = ranked.at(chosen), ranked.at(golden)
    equal = (got == wanted) | (got.isnan() & wanted.isnan())
    if ranked.tie.computed and not equal.all() and excess(judge_floats([got], [wanted], [ranked.at(own)])[0]) <= 1:
        equal = torch.ones_like(equal)
    if ranked.tie.running:  # a running extreme repeats its index, but cannot look ahead
        return equal & (chosen >= 0) & (chosen <= ranked.slots % ranked.tie.width)
    return equal & (chosen >= 0) & (chosen < ranked.values.shape[1]) & ~_is_repeated(ranked, chosen)


def _is_repeated(ranked: _Ranked, chosen: torch.Tensor) -> torch.Tensor:
    """Whether another result of the same row has the same index."""
    length = ranked.values.shape[1]
    cells = ranked.rows * length + chosen.long().clamp(0, length - 1)
    owners = torch.empty(ranked.values.numel(), dtype=torch.int64)
    first, last = (
        owners.scatter_reduce_(0, cells, ranked.slots, how, include_self=False)[cells] for how in ("amin", "amax")
    )
    return first != last
