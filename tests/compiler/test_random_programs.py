"""Graphs, shapes, strides and dtypes that nobody chose. benchmarks/random_graphs.py runs many more."""

import pytest

from generator.emulator import emulate
from tests.compiler.random_graphs import check, random_graph
from tests.compiler.random_steps import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("seed", range(3))
def test_kernels_match_pytorch(tmp_path, seed):
    emulate.install(device="cpu")
    assert check(random_graph(seed), tmp_path / "task") is None


@pytest.mark.parametrize("seed", range(3, 3 + len(FAMILIES)))
def test_lowered_program_matches_pytorch(tmp_path, seed):
    assert check(random_graph(seed), tmp_path / "task", interpreted=True) is None
