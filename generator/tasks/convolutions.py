"""What a convolution or its gradient costs, and the shapes that PyTorch rejects only when it has data."""

import math
from dataclasses import dataclass
from typing import Any

from generator.tasks.recipes import Arguments


@dataclass(frozen=True)
class Convolution:
    """The shapes of one call. For a gradient, `result` is that of the gradient that it is given."""

    arguments: Arguments
    result: tuple[int, ...]

    @property
    def input(self) -> tuple[int, ...]:
        return tuple(self.arguments["input"].shape)

    @property
    def weight(self) -> tuple[int, ...]:
        return tuple(self.arguments["weight"].shape)

    @property
    def operations(self) -> int:
        """Each weight meets each position once, and again for each gradient."""
        positions = self.input if self.arguments["transposed"] else self.result
        products = sum(self.arguments.get("output_mask", [True])[:2])
        return 2 * products * math.prod(positions) * math.prod(self.weight[1:])

    @property
    def tiled_operations(self) -> int:
        """Each row of the result is one product for each group and each row of the window."""
        groups = self.arguments["groups"] if self.weight[1] > 1 else 1
        products = self.result[0] * groups * math.prod(self.result[2:-1]) * math.prod(self.weight[2:-1])
        depth = self.input[1] // self.arguments["groups"] * self.weight[-1]
        return products * in_whole_tiles(self.result[1] // groups, self.result[-1], depth)

    def check(self) -> None:
        groups, (split, whole, *_) = self.arguments["groups"], self.weight
        inputs, outputs = (split, whole * groups) if self.arguments["transposed"] else (whole * groups, split)
        lengths = [self._length(dim) for dim in range(len(self.weight) - 2)]
        bias = self.arguments.get("bias")
        fits = self.input[1] == inputs and split % groups == 0 and (bias is None or bias.shape == (outputs,))
        if not fits or min(*lengths, *self.weight) < 1 or self.result != (self.input[0], outputs, *lengths):
            raise ValueError(f"No convolution takes {self.input} to {self.result} with weights of {self.weight}.")

    def _length(self, dim: int) -> int:
        names = ("stride", "padding", "dilation", "output_padding")
        along = {name: self.arguments[name][dim % len(self.arguments[name])] for name in names}
        size, taps = self.input[2 + dim], self.weight[2 + dim]
        return size and output_length(size, taps, self.arguments["transposed"], **along)


def in_whole_tiles(rows: int, cols: int, depth: int) -> int:
    """The operations of one matrix product, which fills whole Cube tiles however small it is."""
    return 2 * math.prod(-(-size // tile) * tile for size, tile in ((rows, 128), (cols, 128), (depth, 32)))


def output_length(
    size: Any, taps: Any, transposed: bool, stride: Any, padding: Any, dilation: Any, output_padding: Any
) -> Any:
    reach = (taps - 1) * dilation - 2 * padding
    return (size - 1) * stride + reach + output_padding + 1 if transposed else (size - reach - 1) // stride + 1
