import pytest

from generator.contract import FailureError
from generator.judge.degradation import check_candidate, check_degradation

IMPORT = "from design.tile_level.scale import build"
CANDIDATE = """import math, torch, torch.nn.functional as functions
{kernel}
class ModelNew(torch.nn.Module):
    def __init__(self):
        self.weight = torch.nn.Parameter(torch.randn(3).abs()); self.linear = torch.nn.Linear(3, 3)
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
        ("build()(x, out); out = out + x", IMPORT, "arithmetic on the tensor out", 8),
        ("build()\n        if x.numel() > 10**9: return x * 3", IMPORT, "arithmetic on the tensor x", 9),
        ("build()(x.topk(3)[0], out)", IMPORT, ".topk()", 8),
        ("build()(x.rsqrt(), out)", IMPORT, ".rsqrt()", 8),
        ("build()(x.gather(0, shape), out)", IMPORT, ".gather()", 8),
        ("build()(x.cpu(), out)", IMPORT, ".cpu()", 8),
        ("build()(torch_npu.npu_gelu(x), out)", IMPORT + "; import torch_npu", "torch_npu.npu_gelu", 8),
        ("build()(torch.ops.npu.gelu(x), out)", IMPORT, "torch.ops.npu.gelu", 8),
        ("build()(self.linear(x), out)", IMPORT, "the layer self.linear", 8),
        ("build()(helper(x), out)", IMPORT + "\ndef helper(t): return torch.exp(t)", "torch.exp", 3),
        ("with torch.npu.stream(torch.npu.Stream()): build()(x, out)", IMPORT, "a side stream", 8),
        ("build()(x, out)", IMPORT + "; from generator.judge import data", "the judge's own package", None),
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
        assert not torch.cuda.is_available() and not torch.compiler.is_compiling()
        build()(torch.ravel(x), out, tiles, *strides)"""
    assert check(body) is None


def test_a_reference_and_a_test_beside_the_candidate_are_no_degradation():
    beside = f"""{IMPORT}
def reference(x): return torch.softmax(x @ x, -1)
class Model(torch.nn.Module):
    def forward(self, x): return reference(x)
if __name__ == "__main__":
    torch.testing.assert_close(reference(torch.randn(3, 3)), torch.ones(3, 3))"""
    assert check("build()(x, self.linear.weight, out, shape * 2)", beside) is None


def test_the_files_that_a_candidate_imports_are_read_too(tmp_path):
    main = CANDIDATE.format(kernel="from ops.scale import run as go", body="go(x, out)")
    (tmp_path / "model_new_tilelang.py").write_text(main)
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/scale.py").write_text("import tilelang\nfrom .more import finish\ndef run(x, y): finish(y)")
    (tmp_path / "ops/more.py").write_text("def finish(y): pass")
    assert check_candidate(tmp_path) is None
    (tmp_path / "ops/more.py").write_text("import torch\ndef finish(y): torch.relu_(y)")
    with pytest.raises(FailureError, match=r"ops/more\.py:2: degradation of type 3"):
        check_candidate(tmp_path)


def test_a_syntax_error_names_its_line():
    with pytest.raises(FailureError, match=r"model_new_tilelang\.py:8: SyntaxError"):
        check("build(x out)")
