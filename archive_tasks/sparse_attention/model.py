import torch
from torch import nn


class Model(nn.Module):
    """Each token attends to its own short list of cache rows, which all its heads share."""

    def forward(self, query, key, value, chosen):
        scores = torch.einsum("thd,tkd->thk", query, key[chosen]) * query.shape[-1] ** -0.5
        return torch.einsum("thk,tkd->thd", scores.softmax(-1), value[chosen])


def get_input_groups():
    def drawn(tokens, heads, cached, count, size):
        floats = [torch.randn(shape).half() for shape in [(tokens, heads, size), (cached, size), (cached, size)]]
        return [*floats, torch.randint(0, cached, (tokens, count))]

    return [drawn(32, 64, 4096, 256, 128), drawn(5, 3, 301, 37, 40)]
