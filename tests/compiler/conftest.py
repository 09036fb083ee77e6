"""Compiles a model written in a test, to run on the emulator or on the IR's interpreter."""

import pytest
import torch

from generator.emulator import emulate
from tests.compiler.operators import Interpreted, Operator


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """`build("x, y: x + y", case, ...)` for a one-line forward, or the source of a whole `Model`."""
    emulate.install(device="cpu")

    def compiled(source, *cases, init=(), path="complex", probes=None):
        return Operator(tmp_path_factory.mktemp("operator") / "task", source, cases, init, path, probes)

    return compiled


@pytest.fixture(scope="module")
def interpret(tmp_path_factory):
    """`interpret("x, y: x + y", case)` traces once and builds nothing. Then `.check(*args)` at any sizes."""
    return lambda source, case, init=(): Interpreted(tmp_path_factory.mktemp("operator") / "task", source, case, init)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
