import torch
from torch import nn


class Model(nn.Module):
    """Attention in which each head of the cache serves several query heads. The queries are the latest tokens."""

    def forward(self, query, key, value):
        _, heads, tokens, size = query.shape
        _, cache_heads, cached, _ = key.shape
        key = key.repeat_interleave(heads // cache_heads, dim=1)
        value = value.repeat_interleave(heads // cache_heads, dim=1)
        position = torch.arange(cached - tokens, cached, device=query.device)
        future = torch.arange(cached, device=query.device) > position[:, None]
        scores = (query @ key.mT * size**-0.5).masked_fill(future, -torch.inf)
        return scores.softmax(-1) @ value


def get_input_groups():
    def drawn(batch, heads, tokens, cache_heads, cached, size):
        cache = (batch, cache_heads, cached, size)
        return [torch.randn(shape, dtype=torch.bfloat16) for shape in [(batch, heads, tokens, size), cache, cache]]

    return [drawn(2, 16, 256, 4, 512, 128), drawn(4, 32, 1, 4, 700, 128), drawn(1, 6, 37, 2, 101, 40)]
