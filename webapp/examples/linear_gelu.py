import torch
from torch import nn


class Model(nn.Module):
    """A linear layer whose bias and activation are fused into the matrix product."""

    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, dtype=torch.float16)

    def forward(self, x):
        return nn.functional.gelu(self.linear(x))


def get_init_inputs():
    return [512, 1024]


def get_inputs():
    return [torch.randn(256, 512, dtype=torch.float16)]
