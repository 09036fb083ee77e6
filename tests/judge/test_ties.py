"""Which other indices, and which other order, the comparison takes for those of the model."""

import sys

import pytest
import torch

from generator.judge.data import Comparing, Draw, Drawn, Entry, Script, Trial
from generator.judge.jobs import common, comparing, ties
from generator.tasks import load_task, reference
from tests.judge.conftest import MODEL

ROW = [5.0, 1, 5, 3, 5, 0]
TOP, NEAR = "x.topk(2)[1]", [1.0, 1.001, -4, -5]
# The model's result, its input, a candidate's outputs, and whether they pass.
ANSWERS = [
    (TOP, ROW, [[4, 2]], True),
    (TOP, ROW, [[0, 3]], False),  # off by one
    (TOP, ROW, [[2, 2]], False),
    (TOP, ROW, [[0, -2]], False),
    (TOP, ROW, [[4, 6]], False),
    ("x.argsort(descending=True)[1:4].int()", ROW, [[4, 0, 3]], True),
    ("x.argsort(descending=True, stable=True)[:2]", ROW, [[2, 0]], False),
    (f"{TOP} + 1", ROW, [[2, 4]], False),
    (f"{TOP}.masked_fill(x[:2] < 2, 2)", ROW, [[4, 2]], True),
    (f"{TOP}.masked_fill(x[:2] < 2, 2)", ROW, [[0, 4]], False),
    ("x.cummax(0)[1]", ROW, [[0, 0, 0, 0, 2, 0]], True),
    ("x.cummax(0)[1]", ROW, [[0, 2, 2, 2, 4, 4]], False),
    ("x.argmax()", ROW, [2], False),
    ("x.half().softmax(0).argsort(descending=True)", [0.1, 0.1001, -4, -5], [[0, 1, 2, 3]], True),
    ("x.half().softmax(0).argsort(descending=True)", [0.1, 0.1001, -4, -5], [[1, 2, 0, 3]], False),
    ("x.argsort(descending=True)", NEAR, [[0, 1, 2, 3]], False),
    ("x.topk(4, sorted=False)", ROW, [[5, 3, 5, 5], [4, 3, 0, 2]], True),
    ("x.topk(4, sorted=False)", ROW, [[3, 5, 5, 5], [4, 3, 0, 2]], False),
    ("x.topk(4, sorted=False)[0]", ROW, [[3, 5, 5, 5]], True),
    ("x.topk(4)[0]", ROW, [[3, 5, 5, 5]], False),
]


@pytest.fixture
def passes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def passes(result, x, answers):
        (tmp_path / "model.py").write_text(MODEL.format(result=result, cases=f"[torch.randn{tuple(x.shape)}]", more=""))
        task = load_task(tmp_path, "model.py", None)
        expected = reference.Reference(task, task.cases[0], seed=0).expected([x])
        for number, (answer, golden, own) in enumerate(zip(answers, expected.golden, expected.own, strict=True)):
            for side, tensor in {"actual": torch.as_tensor(answer).to(own.dtype), "golden": golden, "own": own}.items():
                common.save(tensor, tmp_path / common.output_file(0, 0, number, side))
        draw = Draw(False, list(map(common.spec_of, expected.own)), ties=ties.save(expected.ties, tmp_path, 0, 0))
        entry = Entry(0, Trial("1", "1", [], "", 0, 0, 0, "own", [], None, {}), Script(), Drawn(draws=[draw]))
        return comparing.compare(Comparing([entry], tmp_path, tmp_path), tmp_path)[0].failure is None

    return passes


@pytest.mark.parametrize(("result", "row", "answers", "right"), ANSWERS)
def test_an_index_may_differ_only_among_equal_values(passes, result, row, answers, right):
    assert passes(result, torch.tensor(row), answers) == right


def test_ties_are_followed_through_a_reference_in_chunks(passes, monkeypatch):
    monkeypatch.setattr(reference, "WHOLE_ELEMENTS", 200)
    monkeypatch.setattr(reference, "CHUNK_ELEMENTS", 100)
    x = torch.randint(5, (30, 40), generator=torch.Generator().manual_seed(0)).float()
    last_first = 29 - x.flip(0).argsort(stable=True, dim=0, descending=True)[:3]
    assert passes("x.topk(3, 0)[1]", x, [last_first])
    assert not passes("x.topk(3, 0)[1]", x, [last_first.roll(1, 1)])
