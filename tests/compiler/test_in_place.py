"""A forward that changes its arguments: the operator changes the same tensors, and returns the same aliases."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from generator.compiler.scatter import Scatter
from tests.compiler.operators import assert_close


def forward(parameters, *lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f"class Model(nn.Module):\n    def forward(self, {parameters}):\n{body}"


def owner(tensor, arguments):
    return next((n for n, each in enumerate(arguments) if each.untyped_storage() is tensor.untyped_storage()), None)


@torch.no_grad()
def check(operator, *arguments):
    theirs = tree_map_only(torch.Tensor, torch.clone, arguments)
    model, new = operator.models()
    results = [tree_leaves(new(*arguments)), tree_leaves(model(*theirs))]
    given = [[x for x in tree_leaves(each) if isinstance(x, torch.Tensor)] for each in (arguments, theirs)]
    for got, wanted in zip(results[0] + given[0], results[1] + given[1], strict=True):
        assert (got is None) == (wanted is None)
        if wanted is not None:
            assert_close(got, wanted)
            assert owner(got, given[0]) == owner(wanted, given[1])
            assert [got is each for each in given[0]] == [wanted is each for each in given[1]]


def pair():
    return [torch.randn(4, 6, 5), torch.randn(4, 6, 5), torch.tensor([3, 0])]


# Each with how many kernels it takes besides those that write only a part.
PROGRAMS = [
    (["x.mul_(2).add_(y)"], 1),
    (["torch.add(x, y, out=y)", "return y, y[0]"], 1),
    (["old = x.clone()", "x.copy_(y)", "y.copy_(old)", "return None, x"], 3),
    (["x.copy_(x.flip(0))", "return x[:, 1:3].transpose(0, 2)"], 2),
    (["z = y + 1", "x.copy_(z)", "return z"], 2),
    (["x[1, 2:4] = y[0, :2]", "x[2, :, ::2] += 1", "return x"], 2),
    (["x[2, 1:][i] = y[0, :2]"], 0),
    (["x.view(-1, 5).index_copy_(0, i, y[0, :2])"], 0),
    (["old = x[1].clone()", "x[1] = y[1]", "return old * 2"], 1),
    (["x[i] *= 2"], 1),
    (["torch._foreach_mul_([x, y], [2, 3])", "torch._foreach_addcmul_([x], [y], [y], 0.5)"], 2),
]


@pytest.mark.parametrize(("lines", "passes"), PROGRAMS, ids=["; ".join(lines) for lines, _ in PROGRAMS])
def test_changes_and_aliases_are_pytorchs_and_nothing_is_copied_needlessly(interpret, lines, passes):
    operator = interpret(forward("x, y, i", *lines), pair())
    check(operator, *pair())
    assert sum(not isinstance(step, Scatter) for step in operator.variants[0].fused.steps) == passes


@pytest.mark.parametrize("norm", ["F.batch_norm(x, mean, var, training=True)", "F.instance_norm(x, mean, var)"])
def test_running_statistics_are_updated(interpret, norm):
    case = [torch.randn(4, 3, 5), torch.randn(3), torch.rand(3)]
    check(interpret(forward("x, mean, var", f"return {norm}"), case), *case)


def test_a_cache_is_written_at_any_position(interpret):
    def case(start, tokens):
        return [torch.randn(2, 3, 40, 8).half(), torch.randn(3, tokens, 8), start]

    lines = ["cache[1, :, start : start + keys.shape[1]] = keys", "return cache[1, :, : start + keys.shape[1]]"]
    operator = interpret(forward("cache, keys, start", *lines), case(5, 4))
    for start, tokens in [(0, 7), (30, 10)]:
        check(operator, *case(start, tokens))
    (variant,) = operator.variants
    assert [type(step) for step in variant.fused.steps] == [Scatter]


def test_old_values_are_read_before_they_are_overwritten(build):
    source = forward("x, y", "old = x.clone()", "x.copy_(y)", "y.copy_(old)", "x[1] = 0", "return x, y[:, 1:]")
    operator = build(source, pair()[:2], probes=[pair()[:2]])
    check(operator, torch.randn(3, 70, 501), torch.randn(3, 70, 501))
    x, y = torch.randn(5, 4, 3).permute(2, 1, 0), torch.randn(3, 4, 5)
    check(operator, x, y)
    assert x._version
    with pytest.raises(NotImplementedError, match="must not overlap"):
        operator(y[:2], y[1:])


def test_buffers_and_parameters_keep_their_updates_from_call_to_call(build):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.randn(8))
                self.register_buffer("total", torch.zeros(8))

            def forward(self, x):
                self.total += x
                self.weight.data.add_(self.total)
    """
    model, new = build(source, [torch.randn(8)]).models()
    for x in torch.randn(3, 8):
        assert model(x) is new(x) is None
    torch.testing.assert_close(new.state_dict(), model.state_dict())


def test_assigning_a_new_tensor_to_a_buffer_is_refused(interpret):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("total", torch.zeros(8))

            def forward(self, x):
                self.total = self.total + x
                return x * 2
    """
    with pytest.raises(Exception, match=r"changes self\.total by assignment"):
        interpret(source, [torch.randn(8)])
