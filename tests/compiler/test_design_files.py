"""The complex path's files are for people, and say what the kernels really do."""

import ast

import pytest
import torch


@pytest.fixture(scope="module")
def softmax(build):
    return build("scores: scores.softmax(-1)", [torch.empty(1000, 300, dtype=torch.float16)])


def read(operator, name):
    return (operator.folder / "design" / name).read_text()


def test_the_kernel_has_the_models_names_and_lines(softmax):
    source = read(softmax, "tile_level/op.py")
    assert "scores_ub = T.alloc_shared((TILE,)" in source
    assert "# model.py:8: return scores.softmax(-1)" in source


def test_the_block_level_keeps_the_copies_and_drops_the_register_code(softmax):
    outline = read(softmax, "block_level/op.py")
    ast.parse(outline)
    assert outline.count("T.copy(") == read(softmax, "tile_level/op.py").count("T.copy(")
    assert "T.simd." not in outline


def test_the_performance_design_works_the_tiling_out(softmax):
    page = read(softmax, "PERF_DESIGN.md")
    assert "rows = 1,000, cols = 300, 63 of 64 cores" in page
    assert "read in 3 passes" in page
    for kernel in softmax.design.kernels:
        assert f"UB {sum(buffer.bytes for buffer in kernel.buffers):,} of 253,952 bytes" in page


def test_the_ir_is_listed_before_and_after_fusion(softmax):
    before, after = read(softmax, "ir.txt").split("after fusion")
    assert before.count("reduce") == after.count("reduce") == 2
    assert "row kernel, for l0 < n0, l1 < n1" in after
