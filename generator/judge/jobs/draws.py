"""Keeps one trial's draws in files, and notes which trivial answers all of them would let pass."""

from pathlib import Path

import torch

from generator.judge.data import EXPECTED, INPUTS, Draw, Spec
from generator.judge.jobs import common, telling, ties
from generator.tasks.observation import Observation
from generator.tasks.reference import Expected, Reference
from generator.tasks.weights import weights_of


class Draws:
    def __init__(self, scratch: Path, entry: int, seen: Observation, with_shortcuts: bool) -> None:
        self.scratch, self.entry = scratch, entry
        weights = enumerate(zip(seen.weight_names, seen.weights, strict=True), len(seen.inputs))
        changed = {number: pair for number, pair in weights if number in seen.written}
        self.names = [*seen.input_names, *(name for name, _ in changed.values())]  # what could pass for an output
        self._changed_weights = {number: common.spec_of(weight) for number, (_, weight) in changed.items()}
        self.kept: list[Draw] = []
        self.structure = ""
        self.notes: list[str] = []
        self.shortcuts: set[telling.Shortcut] | None = None if with_shortcuts else set()  # None before the first draw
        self._specs: list[Spec] = []
        self._weights: tuple[Reference | None, int] = None, 0  # whose were saved last, and with which draw

    def compute(self, reference: Reference, inputs: list[torch.Tensor]) -> Expected:
        """Saves what the next draw is given, before the model can change it. Only `keep` makes that draw count."""
        self._specs, given = list(map(common.spec_of, inputs)), inputs
        if reference is not self._weights[0]:
            self._weights, given = (reference, len(self.kept)), [*inputs, *weights_of(reference.model).values()]
        for number, tensor in enumerate(given):
            common.save(tensor, self.scratch / INPUTS / common.given_file(self.entry, len(self.kept), number))
        return reference.expected(inputs)

    def keep(self, expected: Expected, signed: bool = False, change: str = "") -> None:
        if self.shortcuts != set():
            self._rule_out(self.passing(expected), "inputs of both signs" if signed else change)
        for side, tensors in (("golden", expected.golden), ("own", expected.own)):
            for number, tensor in enumerate(tensors):
                name = common.output_file(self.entry, len(self.kept), number, side)
                common.save(tensor, self.scratch / EXPECTED / name)
        for number, tensor in expected.neighbours.items():
            name = common.output_file(self.entry, len(self.kept), number, "neighbours")
            common.save(tensor, self.scratch / EXPECTED / name)
        self.structure, specs = expected.structure, list(map(common.spec_of, expected.own))
        tied = ties.save(expected.ties, self.scratch / EXPECTED, self.entry, len(self.kept))
        self.kept.append(Draw(signed, specs, None, change, self._weights[1], [*expected.neighbours], tied))

    def inputs(self, draw: int) -> list[torch.Tensor]:
        files = (common.given_file(self.entry, draw, number) for number in range(len(self._specs)))
        return [common.mapped(self.scratch / INPUTS, *pair) for pair in zip(files, self._specs, strict=True)]

    def passing(self, expected: Expected) -> set[telling.Shortcut]:
        """The trivial answers that are right for the draw that was just computed."""
        weights = (
            common.mapped(self.scratch / INPUTS, common.given_file(self.entry, self._weights[1], number), spec)
            for number, spec in self._changed_weights.items()
        )
        return set(telling.shortcuts([*self.inputs(len(self.kept)), *weights], expected.golden, expected.own))

    def _rule_out(self, passing: set[telling.Shortcut], change: str) -> None:
        before = self.shortcuts or passing
        if change and (told := before - passing):
            trivial = telling.described(told, self.names)
            self.notes.append(f"On the task's own inputs, {trivial} would pass, so {change} were added.")
        self.shortcuts = before & passing
