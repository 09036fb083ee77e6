import torch
from torch import nn


class Model(nn.Module):
    """A projection whose rows are quantised to int8, each with its own scale."""

    def forward(self, x: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        projected = nn.functional.linear(x, weight).float()
        scale = projected.abs().amax(dim=-1, keepdim=True).clamp(min=1e-8) / 127
        levels = (projected / scale).round().clamp(-127, 127)
        return levels.to(torch.int8), scale.squeeze(-1)


def get_input_groups():
    shapes = [(256, 512, 768), (77, 200, 333)]
    return [
        [torch.randn(tokens, hidden, dtype=torch.float16), torch.randn(features, hidden, dtype=torch.float16)]
        for tokens, hidden, features in shapes
    ]
