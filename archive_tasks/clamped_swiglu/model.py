import torch
from torch import nn


class Model(nn.Module):
    """The gate of a SwiGLU feed-forward layer, with both branches clamped so that outliers cannot overflow."""

    def forward(self, gate, up):
        return nn.functional.silu(gate.clamp(max=7.0)) * up.clamp(-7.0, 7.0)


def get_input_groups():
    shapes = [(128, 2880), (1, 11008), (37, 1001), (5, 63)]
    return [[4 * torch.randn(shape, dtype=torch.float16) for _ in range(2)] for shape in shapes]
