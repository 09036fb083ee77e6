import torch
from torch import nn


class Model(nn.Module):
    """A residual addition and the RMS norm that follows it in a pre-norm transformer block. Returns both."""

    def forward(self, x, residual, weight):
        total = x.float() + residual.float()
        scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
        return (total * scale * weight.float()).to(x.dtype), total.to(x.dtype)


def get_input_groups():
    sizes = [(128, 4096), (1, 5120), (37, 1001), (7, 65)]
    return [
        [torch.randn(shape, dtype=torch.bfloat16) for shape in [(tokens, hidden), (tokens, hidden), (hidden,)]]
        for tokens, hidden in sizes
    ]
