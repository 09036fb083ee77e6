"""Faults planted in tensors: each must be named, and nothing else."""

import pytest
import torch

from generator.judge.jobs.diagnosis.examining import limits_of, patterns_of, spread_of
from generator.judge.jobs.diagnosis.specimen import Specimen

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def drawn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def specimen(actual, golden, **inputs):
    actual = actual.to(golden.dtype).contiguous()
    return Specimen(actual, golden, *limits_of([actual], [golden], [golden]), inputs)


def checks(actual, golden, **inputs):
    return {clue.check: clue.text for clue in patterns_of(specimen(actual, golden, **inputs)).clues}


FLAT = torch.arange(60_000).view(60, 1000)
ROW, COLUMN = FLAT // 1000, FLAT % 1000


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("mask", "region", "axis", "words"),
    [
        (FLAT >= 0, "everywhere", None, "everywhere"),
        (FLAT == 59_999, "one_element", None, "only the last, at [59, 999]"),
        (COLUMN >= 960, "tail", 1, "the last 40 of 1,000, from 960 on (a multiple of 64)"),
        (COLUMN >= 64, "tail", 1, "the last 936 of 1,000"),
        (ROW >= 56, "tail", 0, "the last 4 of 60"),
        (FLAT >= 59_392, "tail", None, "flattened output, the last 608"),
        (ROW < 8, "head", 0, "the first 8"),
        (ROW == 17, "one_slice", 0, "row 17"),
        (COLUMN == 0, "one_slice", 1, "column 0"),
        (FLAT // 512 % 2 == 1, "periodic", None, "one of every 2 tiles of 512, starting with tile 1"),
        (COLUMN % 64 == 63, "periodic", 1, "position 63 of every 64"),
        (ROW % 3 == 1, "periodic", 0, "position 1 of every 3"),
        ((ROW // 16 == 1) & (COLUMN // 128 == 2), "range", None, "16 to 31 of axis 0 and 256 to 383 of axis 1"),
        (drawn(60, 1000, seed=1) > 2, "scattered", None, "scattered"),
        (drawn(60, 1000, seed=1) > 0, "scattered", None, "scattered"),
    ],
)
def test_where_the_errors_lie(mask, region, axis, words, dtype):
    golden = drawn(60, 1000).to(dtype)
    spread = spread_of(specimen(torch.where(mask, golden + 1.5, golden), golden), 0)
    assert (spread.region, spread.axis, spread.wrong) == (region, axis, mask.sum())
    assert words in spread.text
    assert len(spread.worst) == min(3, spread.wrong)
    assert all(mask[tuple(element.index)] for element in spread.worst)


def test_a_core_is_blamed_only_on_the_record():
    golden = drawn(60, 1000)
    planted = specimen(torch.where(ROW % 6 == 2, -golden, golden), golden)
    assert "block" not in spread_of(planted, 0).text
    assert "block" not in spread_of(planted, 0, (ROW % 4).int()).text
    assert spread_of(planted, 0, (ROW % 6).int()).region == "one_core"


def test_random_errors_are_given_no_shape():
    golden = drawn(60, 1000)
    for seed in range(40):
        mask = drawn(60, 1000, seed=seed) > 3 + seed / 50
        if mask.sum() > 1:
            assert spread_of(specimen(golden + mask, golden), 0).region == "scattered"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        (torch.zeros_like, "constant", "is 0."),
        (torch.neg, "sign", "opposite sign"),
        (torch.abs, "sign", "magnitude"),
        (lambda g: g * 0.5, "scale", "times 0.5."),
        (lambda g: g * (1 + 5 * torch.finfo(g.dtype).eps + 6e-4), "scale", "times 1.0"),
        (lambda g: g * 2 + 1, "scale", "plus"),
        (lambda g: g + 0.75, "offset", "plus 0.7"),
        (lambda g: g * (2 + drawn(96, 1).abs()), "row_scale", "axis 1 is the expected one times"),
        (lambda g: g + drawn(1, 96), "row_scale", "axis 0 is the expected one plus"),
        (lambda g: g.roll(-1, 1), "shift", "1 places later"),
        (lambda g: g.roll(2, 0), "shift", "192 places (2 of its rows) earlier"),
        (lambda g: g.T, "transposed", "axes 0 and 1"),
        (lambda g: torch.cat([g[:, ::2], g[:, 1::2]], 1), "permuted", "another order"),
        (lambda g: g.masked_fill(g > 2, torch.nan), "special", "are NaN"),
    ],
)
def test_what_the_wrong_values_are(fault, check, words, dtype):
    golden = drawn(96, 96).to(dtype)
    found = checks(fault(golden), golden)
    assert list(found) == [check]
    assert words in found[check]


@pytest.mark.parametrize("dtype", DTYPES)
def test_unrelated_values_are_not_explained(dtype):
    for seed in range(1, 6):
        assert not checks(drawn(96, 96, seed=seed), drawn(96, 96).to(dtype), x=drawn(96, 96, seed=9))


def test_16_bit_rounding_is_told_by_its_size():
    x = drawn(5000)
    assert "exactly a bfloat16 number" in checks(x.bfloat16(), x)["rounding"]
    assert "size of float16 rounding" in checks(x.half().float() * 1.7, x * 1.7)["rounding"]
    assert "bfloat16 rounding" in checks(x.bfloat16().float() * 1.7, (x * 1.7).half())["rounding"]


def test_overflow_and_the_inputs_that_cause_it():
    x = drawn(5000) * 200
    found = checks(x.square().masked_fill(x.abs() > 256, torch.inf), x.square(), x=x)
    assert "beyond 65,504" in found["overflow"]
    assert "|x| is at least 256" in found["input_range"]


def test_integers():
    golden = (drawn(500) * 40_000).long()
    assert checks(golden + 1, golden) == {"offset": "Each wrong element is the expected one plus 1."}
    assert "2^16" in checks(golden.short(), golden)["overflow"]
    assert spread_of(specimen(golden + 2**40 + (FLAT[0, :500] == 7), golden + 2**40), 0).region == "one_element"
