"""What several jobs need: the task, a trial's case, and raw tensors in files."""

import math
import mmap
from pathlib import Path

import torch

from generator.contract import Failure, FailureError
from generator.judge.data import CURRENT_FILE, Alias, Entry, Spec, TaskFiles, Trial
from generator.sandbox import open_file
from generator.tasks import Case, Task, load_task
from generator.tasks.observation import Observation
from generator.tasks.recipes import storage_id
from generator.tasks.task import dtype_name
from generator.tasks.updates import strides_of

# Repeated, this is a NaN in every float dtype, and one that no arithmetic on ordinary numbers gives.
POISON = 0x7FFD
BYTE_POISON = 0xA5
INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def load(files: TaskFiles) -> Task:
    return load_task(files.folder, files.model_file, files.cases_file)


def case_of(task: Task, trial: Trial) -> Case:
    return task.case(trial.case).resized(trial.sizes, trial.name)


def working_on(name: str, scratch: Path) -> None:
    (scratch / CURRENT_FILE).write_text(name)


def spec_of(tensor: torch.Tensor) -> Spec:
    return Spec(dtype_name(tensor.dtype), list(tensor.shape))


def aliases_in(seen: Observation) -> dict[int, Alias]:
    given = seen.inputs + seen.weights
    changed = {storage_id(given[number]): number for number in seen.written}
    return {
        number: Alias(changed[storage_id(x)], int(x.storage_offset()) * x.itemsize, strides_of(x))
        for number, x in enumerate(seen.results)
        if storage_id(x) in changed
    }


def dtype_of(spec: Spec) -> torch.dtype:
    if not isinstance(dtype := vars(torch).get(spec.dtype), torch.dtype):
        raise FailureError(Failure("A", "crash", f"A job named the unknown dtype {spec.dtype}."))
    return dtype


def size_of(spec: Spec) -> int:
    return math.prod(spec.shape) * dtype_of(spec).itemsize


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.detach().resolve_conj().contiguous()
    return flat.as_strided([flat.numel()], [1]).view(torch.uint8)


def poisoned(spec: Spec) -> torch.Tensor:
    tensor = torch.empty(spec.shape, dtype=dtype_of(spec))
    if tensor.itemsize == 1:
        bytes_of(tensor).fill_(BYTE_POISON)
    else:
        bytes_of(tensor).view(torch.int16).fill_(POISON)
    return tensor


def is_poison(values: torch.Tensor) -> torch.Tensor:
    """For each element of a flat, real tensor, whether it still has the poison's bits."""
    bits = INTEGERS[values.itemsize]
    return values.view(bits) == poisoned(Spec(dtype_name(values.dtype), [1])).view(bits)


def given_file(entry: int, draw: int, number: int) -> str:
    return f"{entry}-{draw}-{number}.given"


def output_file(entry: int, draw: int, number: int, side: str) -> str:
    return f"{entry}-{draw}-{number}.{side}"


def save(tensor: torch.Tensor, path: Path) -> None:
    path.write_bytes(bytes_of(tensor).numpy().data)


def mapped(folder: Path, name: str, spec: Spec) -> torch.Tensor:
    """A private copy-on-write view of a file that another job left."""
    size = size_of(spec)
    if not size:
        return torch.empty(spec.shape, dtype=dtype_of(spec))
    with open_file(folder, name, limit=size) as file:
        try:
            memory = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY)
        except ValueError as error:
            raise FailureError(Failure("A", "crash", f"The job's file {name!r} is too short.")) from error
    return torch.frombuffer(memory, dtype=dtype_of(spec)).view(spec.shape)


def given(folder: Path, entry: Entry, draw: int, number: int) -> torch.Tensor:
    """Weights, which are numbered after the inputs, are shared by most of a trial's draws."""
    owner = draw if number < entry.drawn.inputs else entry.drawn.draws[draw].weights
    return mapped(folder, given_file(entry.number, owner, number), entry.drawn.given[number])


def result(folder: Path, entry: Entry, draw: int, number: int, side: str) -> torch.Tensor:
    return mapped(folder, output_file(entry.number, draw, number, side), entry.drawn.draws[draw].outputs[number])
