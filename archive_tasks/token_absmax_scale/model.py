import torch
from torch import nn


class Model(nn.Module):
    """The per-token scale of dynamic int8 quantisation: each row's largest magnitude over 127."""

    def forward(self, x):
        return x.float().abs().amax(dim=-1).clamp(min=1e-8) / 127.0


def get_input_groups():
    shapes = [(256, 4096), (2, 14336), (37, 1001), (129, 3)]
    return [[torch.randn(shape, dtype=torch.float16)] for shape in shapes]
