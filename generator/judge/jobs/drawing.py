"""Jobs that run the task's model on data: to draw inputs with their expected outputs, and to postprocess outputs."""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import nn
from torch.utils._pytree import tree_map_only

from generator.contract import FailureError
from generator.judge.data import EXPECTED, INPUTS, Draw, Drawing, Drawn, Entry, Postprocessing, Trial
from generator.judge.jobs import common
from generator.judge.jobs.diagnosis.simple import SIMPLIFY, draw_simple
from generator.tasks import Task
from generator.tasks.errors import blamed_on
from generator.tasks.recipes import tensors_in
from generator.tasks.reference import Expected, Reference, arguments
from generator.tasks.weights import weights_of

# An output this small says too little about the error, so it is pooled over more seeds.
FEW_OUTPUTS, POOLED_SEEDS, POOLED_ELEMENTS = 16, 8, 2**25
SMALL_ELEMENTS, SMALL_SEEDS = 2**18, 2
# Flipped signs that magnify the result this much have met a pole, as in x / x.sum(), where no two sums agree.
BLOW_UP = 64


def reference(drawing: Drawing, scratch: Path) -> list[Drawn]:
    task, results = common.load(drawing.task), []
    (scratch / INPUTS).mkdir()
    (scratch / EXPECTED).mkdir()
    for number, trial in enumerate(drawing.trials):
        common.working_on(trial.name, scratch)
        try:
            if trial.purpose in SIMPLIFY:
                results.append(draw_simple(task, trial, number, _seed(trial), scratch))
            else:
                results.append(_Drawer(task, trial, number, scratch).draw_all())
        except FailureError as error:
            if error.failure.kind == "memory":
                raise
            results.append(Drawn(failure=error.failure))
    return results


def _seed(trial: Trial, draw: int = -1) -> int:
    return zlib.crc32(f"{trial.case} {draw}".encode(), trial.seed)


class _Drawer:
    def __init__(self, task: Task, trial: Trial, number: int, scratch: Path) -> None:
        self.task, self.trial, self.number, self.scratch = task, trial, number, scratch
        self.case = common.case_of(task, trial)
        self.reference = Reference(task, self.case, _seed(trial))
        self.draws: list[Draw] = []
        self.structure = ""
        self.captured = task.captured(self.case)
        self.weights = weights_of(self.reference.model)
        # Captured weights are known to the author, so they are only the first draw's.
        self.changing = len(self.case.inputs) + (len(self.weights) if self.captured and task.weights else 0)

    def draw_all(self) -> Drawn:
        if self.captured:
            self._draw_captured()
        else:
            self._draw_fresh()
        return Drawn(
            given=[common.spec_of(tensor) for tensor in [*self.reference.seen.inputs, *self.weights.values()]],
            names=[*self.task.input_names(self.case), *self.weights],
            inputs=self.changing,
            structure=self.structure,
            draws=self.draws,
            postprocess=hasattr(self.reference.model, "postprocess_output"),
        )

    def _draw_captured(self) -> None:
        """The real values, then drawn ones for the same launches, so that knowing the real ones gains nothing."""
        real, inputs = self.reference.as_captured(_seed(self.trial))
        self._save_given(inputs, real.model)
        self._keep(real.expected(inputs), signed=False)
        self.draws[0] = replace(self.draws[0], captured=self.captured)
        try:
            self._draw_fresh()
        except FailureError:  # The model needs more of its integers or masks than moving them keeps.
            self.reference.keeps_integers = True
            with suppress(FailureError):
                self._draw_fresh()

    def _draw_fresh(self) -> None:
        one_signed, peak = self._draw_own()
        for _ in range(self._seeds() - 1):
            self._draw_own()
        choices = [one_signed, *([number] for number in one_signed if len(one_signed) > 1)]
        if flipped := next((numbers for numbers in choices if numbers and self._draw_signed(numbers, peak)), None):
            for _ in range(self._seeds() - 1):
                self._draw_signed(flipped, peak)

    def _seeds(self) -> int:
        if any(0 < torch.Size(spec.shape).numel() <= FEW_OUTPUTS for spec in self.draws[0].outputs):
            return min(POOLED_SEEDS, max(SMALL_SEEDS, POOLED_ELEMENTS // max(self.trial.elements, 1)))
        return SMALL_SEEDS if self.trial.elements <= SMALL_ELEMENTS else 1

    def _draw_own(self) -> tuple[list[int], float]:
        """Returns the inputs that have only one sign and the result's largest magnitude."""
        inputs = self.reference.draw(_seed(self.trial, len(self.draws)))
        one_signed = [number for number, tensor in enumerate(inputs) if _has_one_sign(tensor)]
        self._save_given(inputs)
        expected = self.reference.expected(inputs)
        self._keep(expected, signed=False)
        return one_signed, _peak(expected)

    def _draw_signed(self, numbers: list[int], peak: float) -> bool:
        """False if the task does not allow these inputs both signs: it raises, or its result blows up."""
        inputs = self.reference.draw(_seed(self.trial, len(self.draws)))
        for number in numbers:
            inputs[number] = inputs[number].copysign(torch.empty_like(inputs[number]).uniform_(-1, 1))
        self._save_given(inputs)
        try:
            expected = self.reference.expected(inputs)
        except FailureError:
            return False
        if allowed := _peak(expected) <= BLOW_UP * max(peak, 1):
            self._keep(expected, signed=True)
        return allowed

    def _save_given(self, inputs: list[torch.Tensor], model: nn.Module | None = None) -> None:
        given = [*inputs, *(self.weights if model is None else weights_of(model)).values()]
        for number, tensor in enumerate(given[: self.changing] if self.draws else given):
            name = common.given_file(self.number, len(self.draws), number, self.changing)
            common.save(tensor, self.scratch / INPUTS / name)

    def _keep(self, expected: Expected, signed: bool) -> None:
        for side, tensors in (("golden", expected.golden), ("own", expected.own)):
            for number, tensor in enumerate(tensors):
                name = common.output_file(self.number, len(self.draws), number, side)
                common.save(tensor, self.scratch / EXPECTED / name)
        self.structure = expected.structure
        self.draws.append(Draw(signed, [common.spec_of(tensor) for tensor in expected.own]))


def _has_one_sign(tensor: torch.Tensor) -> bool:
    if not tensor.is_floating_point() or not tensor.numel():
        return False
    low, high = tensor.aminmax()
    return bool(low >= 0 or high <= 0)


def _peak(expected: Expected) -> float:
    floats = (tensor for tensor in expected.golden if tensor.is_floating_point() and tensor.numel())
    extremes = (abs(extreme.item()) for tensor in floats for extreme in tensor.aminmax())
    return max((math.inf if math.isnan(extreme) else extreme for extreme in extremes), default=0)


def postprocess(job: Postprocessing, scratch: Path) -> list[Drawn]:
    """Apply `Model.postprocess_output` to all three results, and leave them in this job's folder."""
    task = common.load(job.task)
    return [
        replace(entry.drawn, draws=list(_postprocessed(task, entry, job, scratch))) for entry in job.results.entries
    ]


def _postprocessed(task: Task, entry: Entry, job: Postprocessing, scratch: Path) -> Iterator[Draw]:
    common.working_on(entry.trial.name, scratch)
    case = common.case_of(task, entry.trial)
    model = task.model(case, _seed(entry.trial))
    for number, draw in enumerate(entry.drawn.draws):

        def inputs(draw_number: int = number) -> list[object]:
            return arguments(case, [common.given(job.inputs, entry, draw_number, n) for n in range(entry.drawn.inputs)])

        with blamed_on(task.folder, case.name), torch.no_grad():
            containers = model(*inputs())
            for side in ("actual", "own", "golden"):
                folder = job.results.actual if side == "actual" else job.results.expected
                raw = (common.result(folder, entry, number, n, side) for n in range(len(draw.outputs)))
                output = tree_map_only(torch.Tensor, lambda _, raw=raw: next(raw), containers)  # type: ignore[misc]
                tensors = tensors_in(model.postprocess_output(output, inputs()))  # type: ignore[operator]
                for n, tensor in enumerate(tensors):
                    common.save(tensor, scratch / common.output_file(entry.number, number, n, side))
        yield replace(draw, outputs=[common.spec_of(tensor) for tensor in tensors])
