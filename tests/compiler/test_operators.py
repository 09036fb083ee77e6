"""One row for each way of using an operator: compiled on one size, then checked on it and on others."""

import pytest
import torch

F32, F16, BF16, I64 = torch.float32, torch.float16, torch.bfloat16, torch.int64
COMPILED = {"a": 6, "b": 10, "c": 72, "k": 40}
UNSEEN = [
    {"a": 3, "b": 131, "c": 67, "k": 259},
    {"a": 1, "b": 1, "c": 1, "k": 1},
    {"a": 2, "b": 3, "c": 20011, "k": 5},
    {"a": 2, "b": 1301, "c": 5, "k": 3},
    {"a": 0, "b": 4, "c": 9, "k": 7},
    {"a": 5, "b": 0, "c": 9, "k": 7},
    {"a": 5, "b": 4, "c": 0, "k": 7},
    {"a": 5, "b": 4, "c": 9, "k": 0},
]

# The forward, its arguments' shapes, their dtype, and the forms of the kernels that it must become.
ROWS = [
    ("x: F.gelu(x)", "abc", F16, "elementwise"),
    ("x, y: x * y + 1", "abc c", BF16, "elementwise"),
    ("x, y, z: x - y / (z.abs() + 1)", "abc b1 a11", F32, "elementwise"),
    ("x: x.chunk(2, -1)[0] * F.silu(x.chunk(2, -1)[1])", "aC", F16, "elementwise"),
    ("x: x[:, 1:, :-1] - x[:, :-1, 1:]", "abc", F32, "elementwise"),
    ("x: x.relu().flatten(1) * 2", "abc", F32, "elementwise"),
    ("x: (x.float() * 3).half().float()", "ac", F16, "elementwise"),
    ("x, y: x.t() + y", "ca ac", F32, "simt"),
    ("x: x.permute(2, 0, 1).reshape(x.shape[2], -1 if x.numel() else x.shape[0] * x.shape[1]) + 1", "abc", F32, "simt"),
    ("x: (x.sin() + x.floor(), x > 0)", "ac", F32, "simt"),
    ("x: x.sum(-1)", "abc", F16, "row"),
    ("x: x.sum()", "abc", F32, "row"),
    ("x: x.mean(1, keepdim=True)", "abc", BF16, "column"),
    ("x: x.sum((0, 2))", "abc", F32, "row"),
    ("x: x.amax(0) - x.min(0)[0]", "bc", F32, "column"),
    ("x: x.var(-1)", "bc", F32, "row"),
    ("x: x.logsumexp(-1)", "bc", F32, "row"),
    ("x: x.softmax(-1)", "abc", F16, "row"),
    ("x: x.log_softmax(1)", "abc", F32, "column"),
    ("x, w, b: F.layer_norm(x, x.shape[1:], w, b)", "abc bc bc", F32, "row"),
    ("x, w: F.rms_norm(x, x.shape[-1:], w, 1e-6)", "bc c", BF16, "row"),
    ("x: x / torch.sqrt((x**2).mean(1, keepdim=True) + 1e-5)", "abc", F32, "column"),
    ("x: F.normalize(x, dim=-1)", "bc", F32, "row"),
    ("x: x.cos().sum(-1)", "bc", F32, "row simt"),
    ("x: (x > 0).sum(0)", "bc", F32, "simt"),
    ("x, y: x @ y", "bk kc", F32, "cube"),
    ("x, w, b: F.linear(x, w, b).relu()", "abk ck c", F16, "cube"),
    ("x, y, r, s: torch.bmm(x.transpose(1, 2), y) * s + r", "akb akc abc ab1", BF16, "cube"),
    ("x, y: x @ y", "bk k", F32, "row"),
    ("x, w, v: F.linear(F.linear(x, w).tanh(), v).softmax(-1)", "bk ak ca", F32, "cube row"),
    ("x: x * 3 - x.abs()", "bc", I64, "simt"),
]


def arguments(shapes, dtype, sizes):
    sizes = {**sizes, "1": 1, "C": 2 * sizes["c"]}
    drawn = [torch.randn([sizes[letter] for letter in shape]) for shape in shapes.split()]
    return [(tensor if dtype.is_floating_point else tensor * 1000).to(dtype) for tensor in drawn]


def pytorch_accepts(operator, args):
    try:
        operator.models()[0](*args)
    except (RuntimeError, IndexError):
        return False
    return True


@pytest.mark.filterwarnings("ignore:var")
@pytest.mark.parametrize(("forward", "shapes", "dtype", "forms"), ROWS, ids=[row[0] for row in ROWS])
def test_matches_pytorch_on_any_size(build, forward, shapes, dtype, forms):
    operator = build(forward, arguments(shapes, dtype, COMPILED))
    assert set(forms.split()) <= set(operator.forms)
    for sizes in (COMPILED, *UNSEEN):
        args = arguments(shapes, dtype, sizes)
        if pytorch_accepts(operator, args):
            operator.check(*args)
        else:
            with pytest.raises(NotImplementedError, match="was not generated for"):
                operator(*args)
