"""Repeats recorded launches on data, and the job that does so in the emulator. The candidate's Python is not here."""

from collections.abc import Callable
from pathlib import Path

import torch

from generator.contract import Failure, FailureError
from generator.emulator.kernel import Argument, Buffer, Report
from generator.emulator.launch import launch
from generator.emulator.timing import estimate
from generator.judge.data import Entry, Fresh, Given, Launch, Number, Pointer, Replayed, Replaying
from generator.judge.jobs import common

Memory = list[torch.Tensor]  # the bytes of each of a script's buffers


def replay(job: Replaying, scratch: Path) -> list[Replayed]:
    results = []
    for entry in job.entries:
        common.working_on(entry.trial.name, scratch)
        try:
            reports, *_ = [_emulate_draw(job, entry, draw, scratch) for draw in range(len(entry.drawn.draws))]
            timing = estimate(reports, minimum_bytes(entry), entry.drawn.cube_operations) if reports else None
            results.append(Replayed(timing))
        except FailureError as error:
            results.append(Replayed(failure=error.failure))
    return results


def _emulate_draw(job: Replaying, entry: Entry, draw: int, scratch: Path) -> list[Report]:
    reports: list[Report] = []

    def emulate(memory: Memory) -> None:
        for step in entry.script.launches:
            built = job.programs[step.program]
            reports.append(launch(built.library, built.kernel, arguments(step, memory)))
            reports[-1].check(built.kernel)

    replay_draw(job, entry, draw, scratch, emulate)
    return reports


def replay_draw(job: Replaying, entry: Entry, draw: int, scratch: Path, execute: Callable[[Memory], None]) -> None:
    """The checks that every executor shares. `execute` leaves in the memory what the launches made of it."""
    script, memory = entry.script, initial_memory(job, entry, draw)
    execute(memory)
    for buffer, after in zip(script.buffers, memory, strict=True):
        if isinstance(buffer, Given):
            _check_unchanged(
                common.given(job.inputs, entry, draw, buffer.number), after, entry.drawn.names[buffer.number]
            )
    for number, output in enumerate(script.outputs):
        values = _from(output.start, memory)[: common.size_of(output.spec)]
        common.save(values, scratch / common.output_file(entry.number, draw, number, "actual"))


def initial_memory(job: Replaying, entry: Entry, draw: int) -> Memory:
    return [common.bytes_of(_filled(buffer, job, entry, draw)) for buffer in entry.script.buffers]


def arguments(step: Launch, memory: Memory) -> list[Argument]:
    return [_argument(value, memory) for value in step.arguments]


def _malformed() -> FailureError:
    return FailureError(Failure("A", "crash", "The record of the candidate's launches names memory that it lacks."))


def _filled(buffer: Given | Fresh, job: Replaying, entry: Entry, draw: int) -> torch.Tensor:
    if isinstance(buffer, Given):
        if buffer.number >= len(entry.drawn.given):
            raise _malformed()
        return common.given(job.inputs, entry, draw, buffer.number)
    if buffer.fill is None:
        return common.poisoned(buffer.spec)
    return torch.full(buffer.spec.shape, number_of(buffer.fill), dtype=common.dtype_of(buffer.spec))


def _from(pointer: Pointer, memory: Memory) -> torch.Tensor:
    if pointer.buffer >= len(memory):
        raise _malformed()
    return memory[pointer.buffer][pointer.offset :]


def _argument(value: Pointer | Number, memory: Memory) -> Argument:
    if isinstance(value, Pointer):
        rest = _from(value, memory)
        return Buffer(rest.data_ptr(), rest.numel())
    return number_of(value)


def number_of(value: Number) -> int | float:
    return float(value) if isinstance(value, str) else value


def _check_unchanged(before: torch.Tensor, after: torch.Tensor, name: str) -> None:
    bits = common.INTEGERS[min(before.itemsize, 8)]
    if not torch.equal(common.bytes_of(before).view(bits), after.view(bits)):
        index = int((common.bytes_of(before) != after).numpy().argmax()) // before.itemsize
        message = f"A kernel changed its input {name}, first at element {index:,}."
        raise FailureError(Failure("A", "input_changed", message, place=f"{name} at element {index}"))


def minimum_bytes(entry: Entry) -> int:
    """What any kernel must move: each input that this one uses, and each output, once."""
    used = [entry.drawn.given[buffer.number] for buffer in entry.script.buffers if isinstance(buffer, Given)]
    return sum(map(common.size_of, used + [output.spec for output in entry.script.outputs]))
