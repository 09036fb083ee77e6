import torch
from torch import nn


class Model(nn.Module):
    """Halves a video's features in time and space, by 3-D average pooling that leaves the padding out of each mean."""

    def __init__(self):
        super().__init__()
        self.pool = nn.AvgPool3d(3, stride=2, padding=1, count_include_pad=False)

    def forward(self, clip):
        return self.pool(clip)


def get_input_groups():
    return [[torch.randn(shape)] for shape in [(2, 16, 8, 28, 28), (1, 3, 16, 56, 56), (3, 5, 7, 19, 33)]]
