import torch
from torch import nn


class Model(nn.Module):
    """Retrieval: orders each query's candidates from the best score down, and keeps equal scores in their order."""

    def forward(self, scores):
        ranked, candidates = torch.sort(scores, dim=-1, descending=True, stable=True)
        return ranked, candidates


def get_input_groups():
    shapes = [(64, 1000), (3, 20_011), (257, 20)]
    return [[torch.randn(shape, dtype=torch.float16)] for shape in shapes]
