"""Lets a buffer take over another's memory: a changed argument's above all, so that an update happens in place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy

from generator.compiler.indices import ZERO, product, same
from generator.compiler.ir import Axis, Buffer, Load, Origin, Stage, walk
from generator.compiler.nest import flat_offset
from generator.compiler.routines import Routine

Step = Stage | Routine


class Placement:
    """`steps` are whole kernels in launch order. `aliases` gives the buffer in whose memory another one lies."""

    def __init__(self, steps: Sequence[Step], aliases: Mapping[Buffer, Buffer]) -> None:
        self.steps, self.aliases = list(steps), dict(aliases)

    def place(self, outputs: Sequence[Buffer], changed: Sequence[Buffer]) -> "Placement":
        """The last of `outputs` are the new values of the arguments `changed`."""
        self._drop_copies(outputs)
        returned = len(outputs) - len(changed)
        taken = {*map(self._memory, outputs[:returned]), *changed}
        for argument, value in zip(changed, map(self._memory, outputs[returned:]), strict=True):
            if value not in taken and self._free(argument, value):
                self.aliases[value] = argument
            elif 0 not in value.shape:
                self.aliases[self._copy_back(argument, value)] = argument
        self.aliases = {alias: self._memory(alias) for alias in self.aliases}
        return self

    def _memory(self, buffer: Buffer) -> Buffer:
        return self._memory(self.aliases[buffer]) if buffer in self.aliases else buffer

    def _reads(self, step: Step) -> set[Buffer]:
        return set(map(self._memory, step.sources))

    def _writes(self, step: Step) -> set[Buffer]:
        return set(map(self._memory, step.results if isinstance(step, Routine) else [step.buffer]))

    def _drop_copies(self, outputs: Sequence[Buffer]) -> None:
        """A routine that updates a copy may as well update an intermediate result that nothing else needs."""
        for step in list(self.steps):
            if isinstance(step, Stage) and (copied := _copied(step)):
                source, at = self._memory(copied), self.steps.index(step)
                is_ours = any(source in self._writes(each) for each in self.steps[:at])
                needed = any(source in self._reads(each) | self._writes(each) for each in self.steps[at + 1 :])
                if is_ours and not needed and source not in map(self._memory, outputs):
                    self.aliases[step.buffer] = source
                    del self.steps[at]

    def _free(self, argument: Buffer, value: Buffer) -> bool:
        """Arranges, if that can be done, for every old element of `argument` to be read before `value` replaces it."""
        start = next((at for at, step in enumerate(self.steps) if value in self._writes(step)), None)
        if start is None:
            return False
        first, *later = self.steps[start:]
        early, late = self._before_or_after(first, later)
        if any(argument in self._reads(step) for step in late) or not self._overwrites_safely(first, argument):
            return False
        if any(argument in self._reads(step) for step in early):
            self.steps[start:] = [*early, first, *late]
        if isinstance(first, Stage) and first.is_view and first.sources == [argument]:  # each element from itself
            self.steps.remove(first)
        return True

    def _before_or_after(self, first: Step, later: Sequence[Step]) -> tuple[list[Step], list[Step]]:
        """Those of `later` that could as well run before `first`, and those that must follow it."""
        early, late, read, written = [], [], self._reads(first), self._writes(first)
        for step in later:
            if self._reads(step) & written or self._writes(step) & (read | written):
                late.append(step)
                read, written = read | self._reads(step), written | self._writes(step)
            else:
                early.append(step)
        return early, late

    def _overwrites_safely(self, step: Step, argument: Buffer) -> bool:
        if isinstance(step, Routine):
            return argument not in self._reads(step)
        loads = (node for node in walk([step.body]) if isinstance(node, Load))
        return all(_is_own_element(load, step) for load in loads if self._memory(load.buffer) == argument)

    def _copy_back(self, argument: Buffer, value: Buffer) -> Buffer:
        """After everything else. Returns the buffer that stands for the argument."""
        home = replace(value, name=f"{argument.name}__updated")
        axes = tuple(Axis(sympy.Dummy(f"i{dim}", integer=True), size) for dim, size in enumerate(value.shape))
        self.steps.append(Stage(home, axes, value.at([axis.symbol for axis in axes]), Origin("copy")))
        return home


def _is_own_element(load: Load, stage: Stage) -> bool:
    own = stage.buffer.at([ZERO if axis.extent == 1 else axis.symbol for axis in stage.axes])
    return not load.lookups and same(flat_offset(load), flat_offset(own))


def _copied(stage: Stage) -> Buffer | None:
    """The buffer whose every element the stage repeats, in the same order."""
    body = stage.body
    if not (isinstance(body, Load) and stage.is_view and _is_own_element(body, stage)):
        return None
    return body.buffer if same(product(body.buffer.shape), product(stage.buffer.shape)) else None
