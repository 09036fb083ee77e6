import torch
from torch import nn


class Model(nn.Module):
    """Picks the chosen columns out of each row of scores."""

    def forward(self, scores, chosen):
        return torch.gather(scores, 1, chosen)


def get_inputs():
    return [torch.randn(512, 1000), torch.randint(0, 1000, (512, 64))]
