"""Builds the model and the arguments that a seed stands for, and compares the compiled model with PyTorch."""

import math
import random
import re
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_map

from generator.contract import FailureError
from generator.tasks.shadow import Shadow
from tests.compiler.operators import HEADER, TOLERANCES, Interpreted, Operator
from tests.compiler.random_steps import FAMILIES, HELPERS, INEXACT, NEED_EXACT

FLOATS = [torch.float32, torch.float32, torch.float32, torch.float16, torch.bfloat16]
DTYPES = [*FLOATS, *FLOATS, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bool]
SIZES = [1, 2, 3, 4, 5, 7, 8, 17, 64, 67, 130]
MOST_ELEMENTS = 40_000


@dataclass(frozen=True)
class Graph:
    source: str
    calls: list  # the first is compiled; the others have other sizes
    tolerance: float


def _shape(rng, rank):
    kind = rng.random()
    shape = [1 if kind < 0.06 else rng.choice(SIZES) for _ in range(rank)]
    if kind > 0.92 and rank:
        shape[rng.randrange(rank)] = 0
    return shape if math.prod(shape) <= MOST_ELEMENTS // 8 else _shape(rng, rank)


def _tensor(rng, shape, dtype):
    """Small multiples of a quarter, in permuted and sometimes gapped memory."""
    order, gap = rng.sample(range(len(shape)), len(shape)), rng.choice([1, 1, 2])
    values = torch.randint(-8, 9, [*(shape[dim] for dim in order), gap]).float()
    if dtype.is_floating_point:
        special = torch.tensor([math.nan, math.inf, -math.inf])[torch.randint(3, values.shape)]
        values = torch.where(torch.rand(values.shape) < rng.choice([0, 0, 0, 0.02]), special, values / 4)
    values = values > 0 if dtype is torch.bool else values if dtype.is_signed else values.abs()
    return values.to(dtype)[..., 0].permute([order.index(dim) for dim in range(len(shape))])


def _arguments(rng, rank, dtypes, broadcast):
    shape = _shape(rng, rank)
    other = [1 if is_broadcast else size for size, is_broadcast in zip(shape, broadcast, strict=True)]
    return [_tensor(rng, each, dtype) for each, dtype in zip((shape, other), dtypes, strict=True)]


def _step(rng, families, values, exact, scope):
    """One more value, from the latest and any other: its code, the tensor, and whether it is exact."""
    while True:
        family = rng.choice(families)
        names = {"a": rng.choice([list(values)[-1]] * 4 + list(values)), "b": rng.choice(list(values))}
        rank = max(values[names["a"]].dim(), 1)
        d, e = (rng.randrange(-rank, rank) for _ in range(2))
        template = rng.choice(FAMILIES[family]).format(d=d, e=e, k=rng.randint(1, 3))
        used = {names[letter] for letter in re.findall(r"\b[ab]\b", template)}
        code = re.sub(r"\b[ab]\b", lambda letter, names=names: names[letter[0]], template)
        try:
            value = eval(code, scope | values)
        except Exception:
            families = families + [rng.choice(list(FAMILIES))] * (rng.random() < 0.1)
            continue
        if value.numel() <= MOST_ELEMENTS and (family not in NEED_EXACT or used <= exact):
            return code, value, used <= exact and family not in INEXACT


def random_graph(seed):
    """Its first step is of the seed's own family, so that neighbouring seeds cover them all."""
    rng, scope = random.Random(seed), {}
    torch.manual_seed(seed)
    exec(HEADER + HELPERS, scope)
    rank, first = rng.choice([0, 1, 2, 2, 2, 3, 3, 3, 4, 4]), rng.choice(DTYPES)
    kinds = rank, (first, rng.choice([first, rng.choice(DTYPES)])), [rng.random() < 0.25 for _ in range(rank)]
    calls = [_arguments(rng, *kinds) for _ in range(3)]
    values, exact, lines = {"y": calls[0][1].contiguous(), "x": calls[0][0].contiguous()}, {"x", "y"}, []
    for number in range(rng.randint(2, 5)):
        families = list(FAMILIES) if number else [list(FAMILIES)[seed % len(FAMILIES)]]
        code, values[f"v{number}"], is_exact = _step(rng, families, values, exact, scope)
        exact |= {f"v{number}"} if is_exact and _is_short(values[f"v{number}"]) else set()
        lines.append(f"v{number} = {code}")
    results = [name for name in list(values)[2:] if not any(name in line.partition("=")[2] for line in lines)]
    body = "".join(f"        {line}\n" for line in [*lines, f"return {', '.join(results)},"])
    tolerance = 4 * max(TOLERANCES.get(value.dtype, 2e-5) for value in values.values())
    return Graph(f"{HELPERS}class Model(nn.Module):\n    def forward(self, x, y):\n{body}", calls, tolerance)


def _is_short(value):
    """Whether bfloat16 could hold it, and a sum of a few such values."""
    return not value.is_floating_point() or bool((value.nan_to_num(0, 0, 0).abs() <= 16).all())


def _expected(model, args):
    """PyTorch's own results and those in float64, or None if it rejects these sizes."""
    try:
        with torch.no_grad(), Shadow() as shadow:
            own = model(*(x.clone() for x in args))
    except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
        return None
    return own, tree_map(shadow.twin, own)


def _compare(got, own, exact, tolerance):
    assert (got.dtype, got.shape) == (own.dtype, own.shape)
    if not own.is_floating_point():
        return torch.testing.assert_close(got, own)
    # Where PyTorch's two precisions disagree on what is finite, neither is the answer.
    settled = (own.isnan() == exact.isnan()) & (own.isinf() == exact.isinf())
    finite = settled & exact.isfinite()
    slack = torch.cat([tolerance * exact[finite].abs(), 4 * (own - exact)[finite].abs(), torch.tensor([tolerance])])
    return torch.testing.assert_close(
        got.double()[settled], exact[settled], rtol=0, atol=slack.max().item(), equal_nan=True
    )


def check(graph, folder, interpreted=False):
    """Raises if a result is wrong. Returns the compiler's refusal, if it gave one."""
    try:
        first = graph.calls[0]
        dense = [x.contiguous() for x in first]
        operator = Interpreted(folder, graph.source, dense) if interpreted else Operator(folder, graph.source, [dense])
    except FailureError as refusal:
        assert "fault in Opwright" not in refusal.failure.message, refusal.failure.message
        return refusal.failure.message
    model, compiled = operator.models()
    for args in graph.calls[: 1 if interpreted else None]:
        if (expected := _expected(model, args)) is None:
            continue
        try:
            actual = compiled(*args)
        except NotImplementedError:
            assert args is not first, "the operator refuses the very call that it was compiled for"
            continue
        for results in zip(actual, *expected, strict=True):
            _compare(*results, graph.tolerance)
    return None
