import pytest

from generator.contract import FailureError
from generator.judge.degradation import check_degradation

IMPORT = "from design.tile_level.scale import build"
CANDIDATE = """import math, torch, torch.nn.functional as functions
{kernel}
class ModelNew(torch.nn.Module):
    def __init__(self):
        self.weight = torch.nn.Parameter(torch.randn(3).abs())
    def forward(self, x, shape):
        out = torch.empty_like(x)
        {body}
        return out
"""


def check(body, kernel=IMPORT):
    check_degradation(CANDIDATE.format(kernel=kernel, body=body).encode())


@pytest.mark.parametrize(
    ("body", "kernel", "words", "line"),
    [
        ("pass", "", "type 1", None),
        ("pass", IMPORT, "type 2", None),
        ("build()(functions.gelu(x), out)", IMPORT, "type 3, PyTorch still computes: torch.nn.functional.gelu", 8),
        ("build()(quietly(x), out)", IMPORT + "; from torch import exp as quietly", "torch.exp", 8),
        ("build()(x @ x, out)", IMPORT, "the @ operator", 8),
        ("build()((x - out).sum(0), out)", IMPORT, ".sum()", 8),
        ("build()(x, out); out.relu_()", IMPORT, ".relu_()", 8),
        ("build(); out = super().forward(x)", IMPORT, "the reference's own forward", 8),
        ("build()\n        for i in range(len(x)): out[i] = x[i] * 2", IMPORT, "type 4", 9),
    ],
)
def test_degradation_is_named(body, kernel, words, line):
    with pytest.raises(FailureError) as raised:
        check(body, kernel)
    failure = raised.value.failure
    assert (failure.failure_class, failure.kind) == ("A", "degradation")
    assert words in failure.message
    assert failure.place == "model_new_tilelang.py" + (f":{line}" if line else "")


def test_host_arithmetic_is_no_degradation():
    body = """strides = [1] * x.dim()
        for i in range(x.dim() - 1):
            strides[i] = (strides[i + 1] * shape[i + 1] + 31) // 32 * 32 - 1
        tiles = max(1, math.prod(shape) // int(math.sqrt(x.numel()))) + sum(torch.broadcast_shapes(shape, x.shape))
        build()(x.view(-1), out, tiles, *strides)"""
    assert check(body) is None


def test_a_syntax_error_names_its_line():
    with pytest.raises(FailureError, match=r"model_new_tilelang\.py:8: SyntaxError"):
        check("build(x out)")
