"""The only job that runs the candidate's Python. Its tensors hold no data, so all it can do is name launches."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from tilelang import tvm
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from generator.contract import Failure, FailureError
from generator.emulator import hook
from generator.judge import data
from generator.judge.data import Fresh, Given, Launch, Number, Output, Pointer, Recorded, Recording, Script, Spec
from generator.judge.jobs import common
from generator.tasks import Case, Task, model_error
from generator.tasks.errors import blamed_on
from generator.tasks.loading import import_file
from generator.tasks.recipes import UNINITIALISED, aten, by_name, on_meta, storage_id, tensors_in
from generator.tasks.reference import structure_of
from generator.tasks.task import dtype_name, without_data
from generator.tasks.weights import weights_of

FILLS = {aten.zeros: 0, aten.zeros_like: 0, aten.new_zeros: 0, aten.ones: 1, aten.ones_like: 1, aten.new_ones: 1}
ALLOCATORS = {*UNINITIALISED, *FILLS, aten.new_empty_strided, aten.full, aten.full_like, aten.new_full}


class DegradationError(Exception):
    """The candidate's Python did something that only a kernel may do."""


def record(job: Recording, scratch: Path) -> Recorded:
    task, recorder = common.load(job.task), _Recorder(scratch)
    hook.intercept(recorder.launched, device="meta")
    with blamed_on(job.candidate, kind="candidate_error"):
        module = import_file(job.candidate / data.CANDIDATE_FILE, "submitted_candidate")
    candidate = getattr(module, "ModelNew", None)
    if not (isinstance(candidate, type) and issubclass(candidate, nn.Module)):
        message = f"{data.CANDIDATE_FILE} does not define `class ModelNew(torch.nn.Module)`."
        raise FailureError(Failure("A", "candidate_error", message, place=data.CANDIDATE_FILE))
    scripts = []
    for trial in job.trials:
        common.working_on(trial.name, scratch)
        try:
            scripts.append(recorder.script(task, common.case_of(task, trial), candidate))
        except (Exception, SystemExit) as error:
            scripts.append(Script(failure=_failure(error, job.candidate)))
    return Recorded(recorder.names, scripts)


def _failure(error: BaseException, folder: Path) -> Failure:
    failure = model_error(error, folder, kind="candidate_error").failure
    if isinstance(error, DegradationError):
        return replace(failure, kind="degradation", message=failure.message.replace("DegradationError: ", "", 1))
    return replace(failure, kind="unsupported") if isinstance(error, NotImplementedError) else failure


class _Recorder:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.names: list[str] = []
        self._numbers: dict[Any, int] = {}  # by function, and by the digest of its saved form
        self._call = _Call([])

    def script(self, task: Task, case: Case, candidate: type[nn.Module]) -> Script:
        reference, args = task.example(case)
        model = without_data(candidate, case)
        self._call = _Call([*tensors_in(args), *_matching_weights(reference, model)])
        with torch.no_grad(), self._call:
            output = model(*args)
        return self._call.script(output)

    def launched(self, function: Any, arguments: list[Any]) -> None:
        if function not in self._numbers:
            text = tvm.ir.save_json(function)
            number = self._numbers.setdefault(hashlib.sha256(text.encode()).digest(), len(self.names))
            if number == len(self.names):
                (self.scratch / data.program_file(number)).write_text(text, encoding="utf-8")
                self.names.append(str(function.attrs["global_symbol"]))
            self._numbers[function] = number
        self._call.launch(self._numbers[function], arguments)


def _matching_weights(reference: nn.Module, candidate: nn.Module) -> list[torch.Tensor]:
    """The candidate's tensor for each of the reference's weights, as `load_state_dict` would pair them."""
    theirs, matched = weights_of(candidate), []
    for name, weight in weights_of(reference).items():
        own = theirs.get(name, weight)
        if (own.shape, own.dtype) != (weight.shape, weight.dtype):
            raise ValueError(f"the weight {name} is {common.spec_of(own)}, but the model's is {common.spec_of(weight)}")
        matched.append(own)
    return matched


class _Call(TorchDispatchMode):
    """Lets one call of `forward` take views and allocate, and follows each tensor to the memory behind it."""

    def __init__(self, given: list[torch.Tensor]) -> None:
        super().__init__()
        self._alive = list(given)  # a storage's id means nothing once it is freed
        self._known: dict[int, Given | Fresh] = {storage_id(x): Given(number) for number, x in enumerate(given)}
        self._has_empty_input = any(not tensor.numel() for tensor in given)
        self._used: list[int] = []
        self._launches: list[Launch] = []
        self._violation: DegradationError | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if func.is_view or func is aten._unsafe_view.default or torch.Tag.inplace_view in func.tags:
            return func(*args, **(kwargs or {}))
        if func.overloadpacket not in ALLOCATORS:
            self._violation = DegradationError(f"PyTorch still computes: forward runs {func.overloadpacket}.")
            raise self._violation
        tensor = on_meta(func, args, kwargs or {})
        fill = by_name(func, args, kwargs or {}).get("fill_value", FILLS.get(func.overloadpacket))
        spec = Spec(dtype_name(tensor.dtype), [tensor.untyped_storage().nbytes() // tensor.itemsize])
        self._known[storage_id(tensor)] = Fresh(spec, None if fill is None else _number(fill))
        self._alive.append(tensor)
        return tensor

    def launch(self, program: int, arguments: list[Any]) -> None:
        values = [self._pointer(value) if isinstance(value, torch.Tensor) else _number(value) for value in arguments]
        self._launches.append(Launch(program, values))

    def script(self, output: Any) -> Script:
        if self._violation:  # the candidate caught it
            raise self._violation
        launched = set(self._used)
        outputs = [self._output(number, tensor, launched) for number, tensor in enumerate(tensors_in(output))]
        return Script([self._known[storage] for storage in self._used], self._launches, outputs, structure_of(output))

    def _output(self, number: int, tensor: torch.Tensor, launched: set[int]) -> Output:
        start, buffer = self._pointer(tensor), self._known[storage_id(tensor)]
        if tensor.numel():
            if isinstance(buffer, Given):
                raise DegradationError(f"Output {number} is an input or a weight, not a kernel's result.")
            # A sum over nothing is zero, and needs no kernel.
            if storage_id(tensor) not in launched and not (self._has_empty_input and buffer.fill is not None):
                raise DegradationError(f"Output {number} was never passed to a kernel.")
            if not tensor.is_contiguous():
                raise FailureError(Failure("A", "wrong_output", f"Output {number} is not contiguous."))
        return Output(start, common.spec_of(tensor))

    def _pointer(self, tensor: torch.Tensor) -> Pointer:
        storage = storage_id(tensor)
        if storage not in self._known:
            raise DegradationError("A tensor is neither an input, a weight nor memory that this call allocated.")
        if storage not in self._used:
            self._used.append(storage)
        return Pointer(self._used.index(storage), int(tensor.storage_offset()) * tensor.itemsize)


def _number(value: int | float) -> Number:
    return repr(float(value)) if isinstance(value, float) else int(value)
