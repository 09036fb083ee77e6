"""Checks of what the wrong values are: a constant, NaN, or the right ones after a sign, a scale or a rounding."""

from collections.abc import Iterator

import torch

from generator.contract import Check, Clue
from generator.judge.jobs.diagnosis.specimen import Specimen
from generator.tasks.task import dtype_name

Result = tuple[Check, Clue | None]
ENOUGH = 4  # elements, for a line through them to mean something
DECISIVE = 0.9  # of the elements beyond a bound must be wrong, for the bound to explain them
BOUND_ELEMENTS = 16
HALVES = (torch.float16, torch.bfloat16)
ROUNDING_HINT = "an intermediate or an accumulator in {}; compute in float32 and round once."


def check_values(specimen: Specimen) -> Iterator[Result]:
    if specimen.golden.is_floating_point():
        yield "special", _special(specimen)
    yield "overflow", _overflow(specimen)
    if specimen.wrong.sum() >= BOUND_ELEMENTS and any(
        x.shape == specimen.golden.shape for x in specimen.inputs.values()
    ):
        yield "input_range", _input_range(specimen)


def fit_values(specimen: Specimen) -> Iterator[Result]:
    """The simplest explanation comes first."""
    got, wanted = specimen.got, specimen.wanted
    if len(got) < ENOUGH:
        return
    hint = "a buffer stored before it is computed, a mask with no lanes, or a value that swamps the rest."
    yield "constant", _if(bool((got == got[0]).all()), Clue("constant", f"Every wrong element is {got[0]:.8g}.", hint))
    yield "sign", _sign(specimen)
    factor, offset = float(got @ wanted / (wanted @ wanted)), float((got - wanted).mean())
    hint = "a constant factor that is missing, doubled or mistyped, such as a wrong divisor."
    scaled = Clue("scale", f"Each wrong element is the expected one times {factor:.6g}.", hint)
    yield "scale", _if(specimen.is_explained_by(wanted * factor), scaled) or _line(specimen)
    hint = "a bias, an initial value or an index base that is missing or counted twice."
    moved = Clue("offset", f"Each wrong element is the expected one plus {offset:.6g}.", hint)
    yield "offset", _if(specimen.is_explained_by(wanted + offset), moved)
    if specimen.golden.is_floating_point() and specimen.golden.dim() > 1:
        yield "row_scale", next(filter(None, (_by_row(specimen, -1 - n) for n in range(specimen.golden.dim()))), None)


def _if(holds: bool, clue: Clue) -> Clue | None:
    return clue if holds else None


def _special(specimen: Specimen) -> Clue | None:
    got, wanted = specimen.actual[specimen.wrong], specimen.golden[specimen.wrong]
    counts = {
        "NaN where the model's are not": got.isnan(),
        "infinite where the model's are not": got.isinf() & ~wanted.isinf(),
        "infinite with the wrong sign": got.isinf() & wanted.isinf(),
        "finite where the model has NaN or infinity": got.isfinite() & ~wanted.isfinite(),
    }
    found = [f"{int(mask.sum()):,} are {words}" for words, mask in counts.items() if mask.any()]
    hint = "exp without first subtracting the maximum, 0 / 0, inf - inf, or a root or logarithm of a negative value."
    lost = "a maximum, minimum or select that drops NaN, or a cast that saturates."
    text = f"Of the wrong elements, {' and '.join(found)}."
    return Clue("special", text, lost if got.isfinite().all() else hint) if found else None


def _overflow(specimen: Specimen) -> Clue | None:
    got, wanted = specimen.actual[specimen.wrong], specimen.golden[specimen.wrong]
    if not wanted.is_floating_point():
        gaps = got.long() - wanted.long()
        bits = next((bits for bits in (32, 16, 8) if len(gaps) >= ENOUGH and not (gaps % 2**bits).any()), None)
        text = f"Each wrong element differs from the expected one by a multiple of 2^{bits}."
        return _if(bits is not None, Clue("overflow", text, f"an intermediate of {bits} bits that wraps."))
    largest = torch.finfo(torch.float16).max
    beyond = (got.isinf() | (got.abs() == largest)).all() and (wanted.abs() >= largest).all()
    text = f"Every wrong element should be beyond {largest:,.0f}, float16's largest value, and is that or infinite."
    return _if(bool(beyond), Clue("overflow", text, ROUNDING_HINT.format("float16")))


def _input_range(specimen: Specimen) -> Clue | None:
    """Whether the errors follow the value of the input at the same index."""
    wrong = specimen.wrong
    for name, tensor in specimen.inputs.items():
        if tensor.shape != wrong.shape or tensor.is_complex():
            continue
        values = tensor.float()
        for words, key, sign in (
            ("{} is at least", values, 1),
            ("{} is at most", -values, -1),
            ("|{}| is at least", values.abs(), 1),
        ):
            beyond = int((key >= (bound := key[wrong].min())).sum())
            if wrong.sum() >= DECISIVE * beyond and 0 < beyond <= min(DECISIVE * wrong.numel(), wrong.numel() - ENOUGH):
                text = f"Errors occur only where {words.format(name[:60])} {sign * bound:.4g}"
                return Clue("input_range", f"{text}, and {int(wrong.sum()) / beyond:.0%} of those elements are wrong.")
    return None


def _sign(specimen: Specimen) -> Clue | None:
    if not specimen.is_explained_by(-specimen.wanted):
        return None
    if (specimen.got > 0).all() and (specimen.golden > 0).any():
        return Clue("sign", "Each wrong element is the magnitude of a negative expected one.", "a sign that is lost.")
    return Clue(
        "sign",
        "Each wrong element is the expected one with the opposite sign.",
        "a lost negation, or swapped operands of a subtraction.",
    )


def _line(specimen: Specimen) -> Clue | None:
    got, centred = specimen.got, specimen.wanted - specimen.wanted.mean()
    factor = float(got @ centred / (centred @ centred))
    offset = float(got.mean() - factor * specimen.wanted.mean())
    if specimen.is_explained_by(specimen.wanted + (got - specimen.wanted).mean()):
        return None  # an offset alone will do
    text = f"Each wrong element is the expected one times {factor:.6g}, plus {offset:.6g}."
    fits = len(specimen.wanted.unique()) >= ENOUGH and specimen.is_explained_by(specimen.wanted * factor + offset)
    return _if(fits, Clue("scale", text, "wrong constants, or a scale and a bias in the wrong order."))


def _by_row(specimen: Specimen, axis: int) -> Clue | None:
    """A normalisation with wrong statistics is right but for one factor, or one offset, in each row."""
    if specimen.golden.shape[axis] < 2 * ENOUGH:
        return None
    got, wanted = specimen.actual.float(), specimen.golden.float()
    factors = (got * wanted).sum(axis, keepdim=True) / wanted.square().sum(axis, keepdim=True)
    offsets = (got - wanted).mean(axis, keepdim=True)
    for words, numbers, apply in (("times a factor", factors, torch.mul), ("plus an offset", offsets, torch.add)):
        found = specimen.at_places(numbers.expand_as(wanted))
        if specimen.is_explained_by(apply(specimen.wanted, found)):
            text = f"Each wrong line along axis {axis % wanted.dim()} is the expected one {words} of its own"
            hint = "the line's sum, mean or maximum takes in padding, misses a part, or is another line's."
            return Clue("row_scale", f"{text}, from {found.min():.4g} to {found.max():.4g}.", hint)
    return None


def rounding(specimen: Specimen) -> Clue | None:
    got, wanted = specimen.got, specimen.wanted
    relative = float(((got - wanted) / wanted).abs().median())
    for half in reversed(HALVES):  # most bfloat16 numbers are float16 numbers too
        name, step = dtype_name(half), torch.finfo(half).eps
        hint = ROUNDING_HINT.format(name)
        if specimen.golden.itemsize > 2 and (got.to(half) == got).all() and step / 32 <= relative <= 16 * step:
            return Clue(
                "rounding", f"Every wrong element is exactly a {name} number, though the output is wider.", hint
            )
    # Half a step is the most that one rounding gives; in the output's own dtype, only several can fail.
    steps = {dtype_name(half): torch.finfo(half).eps for half in HALVES}
    most = {name: 4 if name == dtype_name(specimen.golden.dtype) else 0.5 for name in steps}
    if not (names := " or ".join(name for name, step in steps.items() if step / 16 <= relative <= step * most[name])):
        return None
    text = f"The errors have the size of {names} rounding: their median is {relative:.2g} of the value."
    return Clue("rounding", text, f"a rough approximation, or {ROUNDING_HINT.format(names)}")
