import pytest
import torch

from generator.contract import FailureError
from generator.tasks.observation import observe_own_case

IDENTITY = "class Model(nn.Module):\n    def forward(self, *args): return args[0] * 2\n"


def failure_of(action, *args, **kwargs):
    with pytest.raises(FailureError) as raised:
        action(*args, **kwargs)
    return raised.value.failure


def test_terabytes_of_inputs_and_gigabytes_of_weights_cost_nothing(function):
    task = function("x", "self.fc(x)", "torch.rand(2**24, 32768)", "self.fc = nn.Linear(*sizes)", "32768, 32768")
    model, (x,) = task.example(task.cases[0])
    assert x.is_meta and x.shape == (2**24, 32768)
    assert model.fc.weight.is_meta and not model.training
    assert task.describe(task.cases[0]) == "x: float32[16777216, 32768]; Model(32768, 32768)"


def test_groups_win_over_inputs_and_may_come_from_files_beside_the_model(load, tmp_path):
    (tmp_path / "widths_beside.py").write_text("WIDTH = 7")
    (tmp_path / "rows.txt").write_text("2 3")
    source = """
from widths_beside import WIDTH
def get_inputs(): return [torch.rand(1)]
def get_input_groups(): return [[torch.rand(int(rows), WIDTH)] for rows in open("rows.txt").read().split()]
"""
    task = load(IDENTITY + source, name="12 my-op.py")
    assert [(case.name, case.inputs[0].shape) for case in task.cases] == [("1", (2, 7)), ("2", (3, 7))]


def test_draws_keep_the_distribution_at_any_size_and_differ_by_seed(function):
    (case,) = function(
        "x, n", "x", "torch.randn(400, 500) * 3 + torch.ones(400, 500), torch.randint(5, 9, (999,))"
    ).cases
    for each in (case, case.resized([301, 203, 777])):
        x, n = (recipe.draw(seed=1) for recipe in each.inputs)
        assert [*x.shape, *n.shape] == each.sizes
        assert (x.mean().item(), x.std().item()) == pytest.approx((1, 3), abs=0.05)
        assert n.unique().tolist() == [5, 6, 7, 8]
        assert torch.equal(x, each.inputs[0].draw(seed=1)) and not torch.equal(x, each.inputs[0].draw(seed=2))


def test_an_input_derived_from_another_stays_consistent_with_it(function):
    (case,) = function("x, mask", "x", "x := torch.empty(50).uniform_(-1, 1), x > 0").cases
    x, mask = (recipe.draw(seed=3) for recipe in case.inputs)
    assert torch.equal(mask, x > 0) and mask.any()


@pytest.mark.parametrize(
    "total", ["n.sum().item()", "sum(n.tolist())", "n.numpy().sum()", "len(n.repeat_interleave(n))"]
)
def test_a_shape_may_depend_on_drawn_values(function, total):
    (case,) = function("n, x", "x", f"n := torch.randint(1, 50, (6,)), torch.rand(int({total}))").cases
    for seed in (1, 2):
        n, x = (recipe.draw(seed) for recipe in case.inputs)
        assert len(x) == n.sum()


def test_numpy_inputs_are_the_same_in_every_job_and_can_be_resized(load):
    source = (
        IDENTITY + "import numpy\ndef get_inputs(): return [torch.from_numpy(numpy.random.uniform(4, 5, (30, 9))) + 1]"
    )
    first, second = (load(source).cases[0] for _ in range(2))
    assert torch.equal(first.inputs[0].draw(0), second.inputs[0].draw(0))
    resized = first.resized([11, 101]).inputs[0].draw(0)
    assert resized.shape == (11, 101) and 5 <= resized.min() < resized.max() <= 6


def test_constant_and_uninitialised_weights_become_random(function):
    init = "self.norm = nn.BatchNorm1d(64); self.raw = nn.Parameter(torch.empty(64))"
    task = function("x", "self.norm(x) + self.raw", "torch.rand(3, 64)", init)
    model, again = task.model(task.cases[0], seed=1), task.model(task.cases[0], seed=1)
    for name in ("norm.weight", "norm.bias", "norm.running_mean", "norm.running_var", "raw"):
        weight = model.state_dict()[name]
        assert weight.std() > 0.1 and weight.abs().max() <= 1.5
        assert torch.equal(weight, again.state_dict()[name])
    assert model.norm.running_var.min() > 0


@pytest.mark.parametrize(
    ("source", "kind", "place", "words"),
    [
        ("x = 1\ndef broken(:\n", "syntax", "model.py:3", "SyntaxError"),
        ("class Net(nn.Module): pass", "no_model", "model.py", "class Model"),
        ("class Model(nn.Module): pass", "no_model", "model.py", "forward"),
        ("import absent_module", "model_error", "model.py:2", "absent_module"),
        ("raise SystemExit(3)", "model_error", "model.py:2", "SystemExit"),
        (IDENTITY, "bad_case", "model.py", "no get_inputs()"),
        (IDENTITY + "def get_inputs(): return [torch.rand(-1)]", "model_error", "model.py:4", "negative"),
        (IDENTITY + "def get_inputs(): return torch.rand(3)", "bad_case", None, "must return a list"),
        (IDENTITY + "def get_input_groups(): return []", "bad_case", None, "at least one case"),
        (IDENTITY + "def get_input_groups():\n while True: yield [1]", "too_large", None, "1,000 cases"),
    ],
)
def test_a_bad_model_names_the_cause_and_the_line(load, source, kind, place, words):
    failure = failure_of(load, source)
    assert (failure.kind, failure.place) == (kind, place)
    assert words in failure.message


def test_a_model_that_rejects_its_own_case_gives_pytorchs_message(function):
    task = function("a, b", "a @ b", "torch.rand(2, 3), torch.rand(4, 5)")
    failure = failure_of(observe_own_case, task, task.cases[0])
    assert (failure.kind, failure.case, failure.place) == ("model_error", "1", "model.py:7")
    assert "2x3 and 4x5" in failure.message


def test_weights_over_the_limit_are_refused(function):
    task = function("x", "x", "torch.rand(1)", "self.fc = nn.Linear(2**16, 2**16)")
    assert failure_of(task.example, task.cases[0]).kind == "too_large"
