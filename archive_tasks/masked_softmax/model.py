import torch
from torch import nn


class Model(nn.Module):
    """Attention probabilities: scores are scaled, an additive mask shared by all heads is applied, then softmax."""

    def forward(self, scores, mask):
        return torch.softmax(scores * 0.125 + mask, dim=-1)


def causal_mask(queries, keys):
    return torch.full((queries, keys), -1e4).triu(keys - queries + 1).half()


def get_input_groups():
    sizes = [(8, 128, 128), (4, 16, 2048), (3, 37, 1001), (5, 7, 9)]
    return [
        [torch.randn(heads, queries, keys, dtype=torch.float16), causal_mask(queries, keys)]
        for heads, queries, keys in sizes
    ]
