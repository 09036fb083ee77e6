import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    """Causal self-attention on [batch, heads, tokens, head size]."""

    def forward(self, query, key, value):
        return F.scaled_dot_product_attention(query, key, value, is_causal=True)


def get_input_groups():
    shapes = [(2, 8, 512, 128), (1, 3, 201, 72)]
    return [[torch.randn(shape, dtype=torch.float16) for _ in range(3)] for shape in shapes]
