import torch
from torch import nn


class Model(nn.Module):
    """RMS normalisation over the last axis, with a learned scale."""

    def __init__(self, width, eps):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(width) + 0.5)
        self.eps = eps

    def forward(self, x):
        mean_square = (x * x).mean(dim=-1, keepdim=True)
        return x * torch.rsqrt(mean_square + self.eps) * self.weight


def get_init_inputs():
    return [2048, 1e-6]


def get_inputs():
    return [torch.randn(512, 2048)]
