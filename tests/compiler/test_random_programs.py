"""Chains of views, arithmetic and reductions that nobody chose: fusion must never change the answer."""

import os
import random

import pytest
import torch

STEPS = [
    "y = y.transpose({d}, {e})",
    "y = y.flatten({d})",
    "y = y.unsqueeze({d})",
    "y = y.narrow({d}, 0, (y.shape[{d}] + 1) // 2)",
    "y = y[..., ::2]",
    "y = y.select({d}, -1).unsqueeze(0)",
    "y = y.reshape(y.shape[::-1])",
    "y = y.tanh() + y",
    "y = y * y.sum({d}, keepdim=True).sigmoid()",
    "y = y - y.amax({d}, keepdim=True)",
    "y = y.mean({d}).unsqueeze({e})",
    "y = y.softmax({d})",
    "y = y + x.mean()",
    "y = y.unsqueeze(-1) * x[0, 0]",
    "y = torch.atleast_2d(y) @ torch.atleast_2d(y).mT",
]


def random_model(seed):
    rng, lines = random.Random(seed), []
    scope = {"torch": torch, "x": torch.randn(4, 6, 10)}
    scope["y"] = scope["x"]
    for _ in range(4):
        rank = scope["y"].dim()
        lines.append(rng.choice(STEPS).format(d=rng.randrange(rank), e=rng.randrange(rank)))
        exec(lines[-1], scope)
    body = "".join(f"        {line}\n" for line in ["y = x", *lines, "return y"])
    return f"class Model(nn.Module):\n    def forward(self, x):\n{body}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", "8"))))
def test_matches_pytorch(build, seed):
    operator = build(random_model(seed), [torch.randn(4, 6, 10)])
    for shape in ((4, 6, 10), (3, 5, 7)):
        operator.check(torch.randn(shape))
