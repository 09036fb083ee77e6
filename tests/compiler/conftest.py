"""Compiles a model written in a test, and runs what was delivered on the emulator, with PyTorch as the oracle."""

import copy
import textwrap

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only, tree_structure

from generator.compiler import compile_operator
from generator.compiler.emit.runtime import load_module
from generator.emulator import emulate

HEADER = "import math\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n"
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def in_float64(value):
    return tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, value)


class Operator:
    def __init__(self, folder, source, cases, init, path, probes):
        folder.mkdir()
        (folder / "model.py").write_text(HEADER + source)
        self.folder, self.init = folder, init
        self.model_class = load_module(folder / "model.py").Model
        self.design = compile_operator(
            "op", self.examples(cases), path, folder, folder, probes and self.examples(probes)
        )
        self.delivered = load_module(folder / "model_new_tilelang.py")

    def examples(self, cases):
        model = self.model_class(*self.init).eval().to("meta")
        return [(model, tree_map_only(torch.Tensor, lambda x: x.to("meta"), case)) for case in cases]

    @property
    def forms(self):
        return sorted({kernel.schedule.form for kernel in self.design.kernels})

    def models(self, init=None):
        model = self.model_class(*(init or self.init)).eval()
        new = self.delivered.ModelNew(*(init or self.init)).eval()
        new.load_state_dict(model.state_dict())
        return model, new

    def __call__(self, *args):
        return self.models()[1](*args)

    @torch.no_grad()
    def check(self, *args, init=None):
        model, new = self.models(init)
        actual, typed = new(*args), model(*args)
        exact = copy.deepcopy(model).double()(*in_float64(args))
        assert tree_structure(actual) == tree_structure(typed)
        for got, like, wanted in zip(*map(tree_leaves, (actual, typed, exact)), strict=True):
            tolerance = TOLERANCES.get(like.dtype, 0)
            scale = wanted[wanted.isfinite()].double().abs().mean().nan_to_num().item()
            torch.testing.assert_close(
                got, wanted.to(like.dtype), rtol=tolerance, atol=tolerance * scale, equal_nan=True
            )


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """`build("x, y: x + y", case, ...)` for a one-line forward, or the source of a whole `Model`."""
    emulate.install(device="cpu")

    def compiled(source, *cases, init=(), path="complex", probes=None):
        source = textwrap.dedent(source)
        if "class Model" not in source:
            parameters, _, result = source.partition(": ")
            source = f"class Model(nn.Module):\n    def forward(self, {parameters}):\n        return {result}\n"
        return Operator(tmp_path_factory.mktemp("operator") / "task", source, cases, init, path, probes)

    return compiled


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
