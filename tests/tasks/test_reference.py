import pytest
import torch

from generator.tasks.reference import Reference


def run(task):
    reference = Reference(task, task.cases[0], seed=0)
    inputs = reference.draw(seed=1)
    return reference, inputs, reference.expected([tensor.clone() for tensor in inputs])


@pytest.mark.parametrize(
    ("result", "dim"),
    [
        ("x.softmax(1)", 0),
        ("x.softmax(0)", 1),
        ("x.sum(0)", 1),
        ("x - x.mean()", None),
        ("x / len(x) + x.flip(1)", None),
    ],
)
def test_chunks_are_used_only_where_they_give_the_whole_result(function, result, dim):
    reference, (x,), expected = run(function("x", result, "torch.randn(1500, 1501)"))
    assert (reference.split and reference.split.inputs[0]) == dim
    torch.testing.assert_close(expected.golden[0], reference.model(x.double()).float(), rtol=1e-7, atol=0)
    torch.testing.assert_close(expected.own[0], reference.model(x), rtol=1e-4, atol=1e-4)


def test_a_model_whose_number_of_outputs_follows_a_size(function):
    _, (x,), expected = run(function("x", "x.split(500)", "torch.randn(1500, 1501)"))
    assert torch.equal(torch.cat(expected.golden), x)


def test_an_input_that_is_changed_and_returned_is_computed_in_chunks_of_columns(function):
    reference, (x,), expected = run(function("x", "x.cumsum_(0)", "torch.randn(1500, 1501)"))
    assert reference.split.inputs == {0: 1} and len(expected.golden) == 1
    torch.testing.assert_close(expected.golden[0], x.double().cumsum(0).float())


def test_golden_keeps_what_the_tasks_dtype_loses(function):
    _, (x,), expected = run(function("x", "(x + 1024).sub_(1024)", "torch.rand(100, dtype=torch.half)"))
    assert torch.equal(expected.golden[0], x) and not torch.equal(expected.own[0], x)


def test_golden_follows_the_models_own_casts_and_epsilon(function):
    result = "{'rounded': x.half().float(), 'more': [F.rms_norm(x * 1e-4, [1]), None]}"
    _, (x,), expected = run(function("x", result, "torch.randn(100, 1)"))
    assert expected.structure == "{'rounded': Tensor, 'more': [Tensor, None]}"
    assert torch.equal(expected.golden[0], x.half().float())
    torch.testing.assert_close(expected.golden[1], torch.rms_norm(x * 1e-4, [1]))


def test_weights_in_float32_meet_inputs_that_the_model_casts(function):
    reference, (x,), expected = run(
        function("x", "self.fc(x.float())", "torch.rand(4, 9).half()", "self.fc = nn.Linear(9, 3)")
    )
    assert torch.equal(expected.golden[0], reference.model.fc.double()(x.double()).float())


def test_a_half_precision_product_is_rounded_once(function):
    _, (a, b), expected = run(function("a, b", "a @ b", "torch.rand(9, 5000).half(), torch.rand(5000, 9).half()"))
    assert torch.equal(expected.own[0], (a.float() @ b.float()).half())


def test_a_temporary_that_is_changed_and_freed_is_not_taken_for_an_input(function):
    task = function(
        "x, y", "sum(torch.ones(3).add_(1).sum().item() for _ in range(9)) + y", "torch.randn(3), torch.ones(1)"
    )
    for _ in range(20):
        assert run(task)[2].golden[0] == 55


def test_a_long_list_counts_as_large_though_each_tensor_is_not(function):
    task = function("xs", "[x + 1 for x in xs]", "[torch.randn(100) for _ in range(30)]")
    assert Reference(task, task.cases[0], seed=0).seen.elements == 2000


def test_an_empty_output_does_not_stop_the_search_for_chunks(function):
    _, (x,), expected = run(function("x", "x + 1, x[:, :0]", "torch.randn(1500, 1501)"))
    assert torch.equal(expected.own[0], x + 1) and expected.golden[1].shape == (1500, 0)


def test_an_operator_that_the_cpu_lacks_in_16_bits_goes_through_float32(function):
    _, (x,), expected = run(function("x", "F.avg_pool3d(x, 2)", "torch.randn(1, 4, 4, 4).half()"))
    assert torch.equal(expected.own[0], torch.nn.functional.avg_pool3d(x.float(), 2).half())
