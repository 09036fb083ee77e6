import torch
from torch import nn


class Model(nn.Module):
    """The gate of a SwiGLU feed-forward layer: two inputs, one fused pass."""

    def forward(self, gate, up):
        return nn.functional.silu(gate) * up


def get_input_groups():
    # One list of arguments per case. The operator is also judged on sizes that are not listed here.
    return [
        [torch.randn(256, 4096, dtype=torch.float16), torch.randn(256, 4096, dtype=torch.float16)],
        [torch.randn(37, 1001, dtype=torch.float16), torch.randn(37, 1001, dtype=torch.float16)],
        [torch.randn(8, 128, 768), torch.randn(8, 128, 768)],
    ]
