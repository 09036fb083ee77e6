"""Captured tensors are what is judged, and knowing them does not help a candidate."""

import torch
from safetensors.torch import save_file

from generator.workflow import wording

SCALED = """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.factor = torch.nn.Parameter(torch.ones(()))
    def forward(self, x):
        return (x * self.factor).masked_fill(x == 12345, 0)
"""
READS_THE_FILE = """from safetensors import safe_open
with safe_open({path!r}, "numpy") as file:
    return scale(x, y, float(file.get_tensor("factor")))"""


def test_the_real_values_run_first_and_drawn_ones_defeat_a_candidate_that_read_them(bench):
    path, rare = bench.write("task/model.py", SCALED).folder / "task/model.safetensors", torch.randn(2, 100)
    rare[1, 77] = 12345
    save_file({"1.x": torch.randn(5, 1000), "2.x": rare, "factor": torch.tensor(2.5)}, path)
    ordinary, outlier = bench.candidate(READS_THE_FILE.format(path=str(path))).verdicts()
    assert ordinary.values == "captured inputs and weights, then 2 drawn sets of the same shapes"
    assert "drawn values of the same shapes; the captured inputs and weights passed." in ordinary.failure.message
    assert wording.captured([ordinary, outlier]).startswith("2 cases ran on captured inputs and weights")
    assert "at [1, 77]: got 30862.5, expected 0. This was on the captured inputs" in outlier.failure.message
