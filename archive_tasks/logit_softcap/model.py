import torch
from torch import nn


class Model(nn.Module):
    """Soft-capping of a language model's logits: tanh keeps them within plus or minus 30."""

    def forward(self, logits):
        return 30.0 * torch.tanh(logits / 30.0)


def get_input_groups():
    shapes = [(8, 32000), (1, 50257), (19, 1003), (3, 7)]
    return [[20 * torch.randn(shape)] for shape in shapes]
