"""Plans global memory: intermediate tensors of one dtype share a block where their lifetimes do not overlap."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import sympy

from generator.compiler.indices import Size, product
from generator.compiler.ir import Buffer


@dataclass(frozen=True)
class Tenant:
    """A tensor, with the first and the last launch that touches it."""

    buffer: Buffer
    first: int
    last: int


@dataclass(frozen=True)
class Block:
    """One allocation. It is as large as the largest of its tenants is on each call."""

    tenants: list[Tenant]
    is_output: bool

    @property
    def dtype(self) -> str:
        return self.tenants[0].buffer.dtype

    @property
    def sizes(self) -> list[Size]:
        return list(dict.fromkeys(product(tenant.buffer.shape) for tenant in self.tenants))

    def elements(self, hints: Mapping[sympy.Symbol, float]) -> int | None:
        """In the given case, or None if a kernel works the size out."""
        sizes = [size.xreplace(hints) for size in self.sizes]
        return None if any(getattr(size, "free_symbols", None) for size in sizes) else max(map(int, sizes))


def plan_memory(
    buffers: Sequence[Buffer],
    outputs: Set[Buffer],
    touched: Sequence[Set[Buffer]],
    hints: Mapping[sympy.Symbol, float],
    late: Set[sympy.Symbol],
) -> list[Block]:
    """`touched` is by launch. A size with a `late` symbol is known only once some kernel has run."""
    blocks: list[Block] = []
    shared: list[Block] = []
    for tenant in sorted(_tenants(buffers, outputs, touched), key=lambda each: each.first):
        buffer = tenant.buffer
        block = Block([tenant], buffer in outputs)
        size = None if block.is_output or late & product(buffer.shape).free_symbols else block.elements(hints)
        free = [each for each in shared if each.dtype == buffer.dtype and each.tenants[-1].last < tenant.first]
        if size is not None and free:
            min(free, key=lambda each: abs((each.elements(hints) or 0) - size)).tenants.append(tenant)
        else:
            blocks.append(block)
            shared += [block] * (size is not None)
    return blocks


def _tenants(buffers: Sequence[Buffer], outputs: Set[Buffer], touched: Sequence[Set[Buffer]]) -> list[Tenant]:
    """An output that no kernel touches is empty, and is allocated last."""
    uses = {buffer: [at for at, own in enumerate(touched) if buffer in own] for buffer in buffers}
    return [
        Tenant(buffer, min(at, default=len(touched)), max(at, default=len(touched)))
        for buffer, at in uses.items()
        if at or buffer in outputs
    ]
