import torch
from torch import nn


class Model(nn.Module):
    """Concatenates feature maps along their channels, as the skip connections of a U-Net or a DenseNet do."""

    def forward(self, features):
        return torch.cat(features, dim=1)


def get_input_groups():
    sizes = [(4, (64, 32, 32), 28), (2, (128, 64, 16), 56), (3, (5, 7, 3), 19)]
    return [
        [[torch.randn(batch, width, side, side, dtype=torch.float16) for width in widths]]
        for batch, widths, side in sizes
    ]
