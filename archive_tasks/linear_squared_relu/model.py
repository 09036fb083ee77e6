import torch
from torch import nn


class Model(nn.Module):
    """The up projection of a feed-forward layer with a squared ReLU, fused into the matrix product's epilogue."""

    def forward(self, x, weight):
        return torch.relu(nn.functional.linear(x, weight)).square()


def get_input_groups():
    sizes = [(128, 512, 1024), (16, 1024, 256), (37, 200, 333), (3, 17, 5)]
    return [
        [torch.randn(tokens, hidden, dtype=torch.float16), torch.randn(wide, hidden, dtype=torch.float16) / hidden**0.5]
        for tokens, hidden, wide in sizes
    ]
