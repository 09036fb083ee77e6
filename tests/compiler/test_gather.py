"""Reading at positions that come from data, and the simple path's documents."""

import pytest
import torch

from generator.contract import FailureError


@pytest.fixture(scope="module")
def gather(build):
    cases = ([torch.randn(4, 5, 6).half(), dim, torch.zeros(3, 2, 5, dtype=torch.int64)] for dim in range(3))
    return build("x, dim, index: torch.gather(x, dim, index)", *cases, path="simple")


@pytest.mark.parametrize("dim", range(3))
@pytest.mark.parametrize("shape", [(7, 9, 1100), (2, 1, 3), (1, 1, 1), (0, 3, 3)])
def test_gathers_along_any_dim(gather, dim, shape):
    x = torch.randn(7, 11, 1300).half()
    gather.check(x, dim, torch.randint(x.shape[dim], shape))


def test_an_empty_table_gives_an_empty_result_or_an_error(gather):
    gather.check(torch.randn(4, 5, 0).half(), 1, torch.zeros(3, 2, 0, dtype=torch.int64))
    with pytest.raises(NotImplementedError):
        gather(torch.randn(4, 0, 6).half(), 1, torch.zeros(3, 2, 5, dtype=torch.int64))


@pytest.mark.parametrize("position", [-1, 5])
def test_an_index_out_of_range_is_an_error(gather, position):
    index = torch.zeros(3, 2, 5, dtype=torch.int64)
    index[1, 1, 1] = position
    with pytest.raises(FailureError, match="index out of range for x"):
        gather(torch.randn(4, 5, 6).half(), 1, index)


def test_embedding_and_index_select_fuse_with_arithmetic(build):
    def case(words, width, count):
        return [torch.randn(words, width), torch.randint(words, (count,), dtype=torch.int32)]

    build("table, ids: F.embedding(ids, table) * 2 + table.index_select(0, ids)", case(9, 8, 5)).check(
        *case(31, 67, 100)
    )


def test_embedding_bags_may_be_empty_padded_or_weighted(interpret):
    case = [torch.randn(5, 3), torch.tensor([1, 4, 4, 0, 2, 4, 3, 1]), torch.tensor([0, 1, 3, 3, 6, 8])]
    forward = (
        "w, i, o: F.embedding_bag(i.view(2, -1), w), F.embedding_bag(i, w, o[:-1], mode='max', padding_idx=-1), "
        "F.embedding_bag(i, w, o, padding_idx=4, include_last_offset=True), "
        "F.embedding_bag(i, w, o, mode='sum', per_sample_weights=w[i, 0])"
    )
    interpret(forward, case).check(*case)


def test_the_documents_state_this_operators_kernels(gather):
    pages = {name: (gather.folder / "docs" / f"{name}.md").read_text() for name in ("DESIGN", "PLAN", "WALKTHROUGH")}
    for kernel in gather.design.kernels:
        assert kernel.name in pages["DESIGN"] and kernel.name in pages["PLAN"]
    assert "model.py:8" in pages["DESIGN"]
    assert "`positions` = 30" in pages["WALKTHROUGH"]
