import torch
from torch import nn


class Model(nn.Module):
    """A linear layer on int8 activations and weights, with a scale for each token and each output channel."""

    def forward(self, x, weight, token_scale, channel_scale):
        product = x.float() @ weight.float()
        return (product * token_scale[:, None] * channel_scale).half()


def get_input_groups():
    def quantised(*shape):
        return torch.randint(-128, 128, shape, dtype=torch.int8)

    return [
        [quantised(tokens, depth), quantised(depth, width), torch.rand(tokens) / 100, torch.rand(width) / 100]
        for tokens, depth, width in [(512, 1024, 1024), (37, 301, 75)]
    ]
