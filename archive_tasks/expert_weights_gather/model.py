import torch
from torch import nn


class Model(nn.Module):
    """Mixture-of-experts routing: picks each token's router probabilities for the experts that it was sent to."""

    def forward(self, probabilities, experts):
        return torch.gather(probabilities, 1, experts)


def get_input_groups():
    sizes = [(1024, 256, 8), (512, 8, 2), (333, 60, 4), (7, 161, 7)]
    return [
        [torch.rand(tokens, experts), torch.randint(0, experts, (tokens, chosen))] for tokens, experts, chosen in sizes
    ]
