"""Models as people write them: devices, constants, NumPy, arithmetic on sizes and branches on floats."""

import pytest
import torch

from generator.contract import FailureError

PRELUDE = "import collections\nimport numpy as np\nTABLE = torch.tensor([1.0, 2.0, 4.0])\n"
BODIES = [
    "y = torch.zeros(x.shape); y += x.cpu(); return y.to(x.device).to('cpu', torch.float16)",
    "return x[..., None] * TABLE + torch.tensor([3, 1, 2], device=x.device) - x.new_tensor([[0.5], ][0])",
    "assert x.dim() == 2 and len(x) > 0; return x / float(x.shape[1]) ** 0.5 + int(x.size(0)) * torch.tensor(len(x))",
    "a = x.detach().cpu().numpy(); return torch.from_numpy(np.exp(a - a.max(-1, keepdims=True)).astype(np.float32))",
    "return torch.tensor(np.where(x.numpy() > 0, np.sum(x.numpy(), axis=0, dtype=np.float32), np.float32(2)))",
]


def model(body, parameters="x"):
    return f"{PRELUDE}class Model(nn.Module):\n    def forward(self, {parameters}):\n        {body}\n"


@pytest.mark.parametrize("body", BODIES)
def test_one_variant_serves_every_size(interpret, body):
    operator = interpret(model(body), [torch.randn(4, 6)])
    for shape in ((4, 6), (7, 5)):
        operator.check(torch.randn(shape))
    assert len(operator.variants) == 1


def test_a_branch_on_a_float_makes_one_variant_for_each_side(interpret):
    x = torch.randn(5)
    body = "return x * torch.tensor(base, device=x.device).log() if base > 0 else x + float(base)"
    operator = interpret(model(body, "x, base"), [x, 2.0])
    for base in (2.0, 10.0, -1.0, -3.5, 0.0, float("nan")):
        operator.check(x, base)
    assert [each.conditions[0] for each in operator.variants] == ["base > 0.0", "not (base > 0.0)"]


def test_named_results_keep_their_names(build):
    x = torch.randn(5)
    result = build(model("return collections.namedtuple('Pair', 'twice less')(x * 2, x * -1)"), [x])(x)
    assert torch.equal(result.twice, x * 2) and torch.equal(result.less, -x)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return torch.from_numpy(np.unwrap(x.numpy()))", r"numpy\.unwrap"),
        ("return x[..., None] * torch.tensor(list(range(99)))", "more than 64 values"),
    ],
)
def test_a_refusal_names_the_line(interpret, body, reason):
    with pytest.raises(FailureError, match=rf"model\.py:\d+: .*{reason}"):
        interpret(model(body), [torch.randn(4)])


def test_a_branch_on_infinity_is_kept(interpret):
    x = torch.randn(5)
    operator = interpret(model("return x.amax() if p == math.inf else x.sum() * p", "x, p"), [x, 2.0])
    for p in (3.0, float("inf"), -float("inf")):
        operator.check(x, p)
    assert len(operator.variants) == 2


def test_an_endless_forward_is_refused_at_once(interpret):
    source = "class Model(nn.Module):\n    def forward(self, x):\n        while True: x = x.t().sin()"
    with pytest.raises(FailureError, match=r"more than 1,000 operators.*aten\.sin"):
        interpret(source, [torch.randn(2, 2)])


def test_an_operator_with_a_side_effect_is_refused_by_name(interpret):
    with pytest.raises(FailureError, match=r"model\.py:\d+: .* aten\.linalg_cholesky"):
        interpret("x: torch.linalg.cholesky(x)", [torch.eye(3)])


def test_a_recurrent_layer_is_refused_by_name(interpret):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.GRU(3, 3)
            def forward(self, x):
                return self.layer(x)[0]
    """
    with pytest.raises(FailureError, match=r"nn\.GRU"):
        interpret(source, [torch.randn(2, 3)])
