import json

from generator.judge import select_cases

MODEL = """import torch
class Model(torch.nn.Module):
    def forward(self, x, y, dim, weight=None):
        return (x + y).sum(dim)
"""


def case(shape=(64, 64), dtype="float32", y=None, dim=0, weight=(1,)):
    tensors = {"x": shape, "y": y or shape, "weight": weight}
    items = [{"name": name, "type": "tensor", "dtype": dtype, "shape": shape} for name, shape in tensors.items()]
    return json.dumps({"inputs": [*items, {"name": "dim", "type": "attr", "dtype": "int", "value": dim}]})


def selected(bench, lines):
    bench.write("task/model.py", MODEL).write("task/model.json", "\n".join(lines))
    return {choice.case.name: choice.reason for choice in select_cases(bench.cases())}


def test_each_rare_trait_is_selected_with_its_reason(bench):
    rare = {
        "bfloat16": case(dtype="bf16"),
        "an unaligned tail": case((64, 63)),
        "the smallest": case((8, 8)),
        "the largest": case((2**20, 2**12)),
        "a broadcast": case(y=(64, 1)),
        "no weight": case(weight=None),
        "dim=-1": case(dim=-1),
        "rank 3": case((8, 8, 8)),
    }
    reasons = selected(bench, [case()] * 40 + list(rare.values()))
    assert len(reasons) <= 10
    for number, trait in enumerate(rare, 41):
        assert trait in reasons[str(number)]


def test_no_more_than_ten_are_selected_and_the_tail_is_among_them(bench):
    reasons = selected(bench, [case((1,) * rank + (64,)) for rank in range(20)] + [case((65,))])
    assert len(reasons) == 10 and "21" in reasons


def test_a_few_cases_are_all_selected(bench):
    assert list(selected(bench, [case()] * 3)) == ["1", "2", "3"]
