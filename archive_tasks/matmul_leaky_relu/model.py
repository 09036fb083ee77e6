import torch
from torch import nn


class Model(nn.Module):
    """A dense layer of a discriminator: a half-precision product, then a bias and a leaky ReLU in float32."""

    def forward(self, x, weight, bias, slope: float):
        return nn.functional.leaky_relu((x @ weight).float() + bias, slope)


def get_input_groups():
    sizes = [(256, 512, 640, 0.2), (37, 200, 333, 0.01), (3, 17, 5, 0.1)]
    return [
        [torch.randn(rows, depth).half(), (torch.randn(depth, cols) / depth**0.5).half(), torch.randn(cols), slope]
        for rows, depth, cols, slope in sizes
    ]
