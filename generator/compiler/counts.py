"""What a variant must keep to once a size depends on the data, so that the judge can verify its host for any count."""

from collections.abc import Iterator, Sequence

import sympy

from generator.compiler.emit.source import Source
from generator.compiler.errors import unsupported
from generator.compiler.indices import product
from generator.compiler.ir import Origin
from generator.compiler.sizes import Count, has_count


def for_any_count(choices: list[Source], origin: Origin) -> list[Source]:
    """A count chooses no kernel, so only the last and most general one stays."""
    choices = choices[-1:] if any(has_count(kernel.when) for kernel in choices) else choices
    if not all(size.is_integer and _is_line(size) for size in _host_numbers(choices) if has_count(size)):
        message = f"The compiler does not cover aten.{origin.operator} on a size that depends on a tensor's values."
        raise unsupported(message, origin.place)
    return choices


def _host_numbers(choices: Sequence[Source]) -> Iterator[sympy.Expr]:
    for kernel in choices:
        yield from (product(buffer.shape) for buffer in kernel.touched)
        yield from (scalar.value for scalar in kernel.scalars)


def _is_line(size: sympy.Expr) -> bool:
    """In each count, from 1 on. A product of two counts is one."""
    counts = size.atoms(Count)
    shifted = {count: sympy.Dummy(integer=True, nonnegative=True) + 1 for count in counts}
    moved = size.xreplace(shifted)
    symbols = [symbol for each in shifted.values() for symbol in each.free_symbols]
    return bool(moved.is_polynomial(*symbols)) and all(sympy.degree(moved, symbol) <= 1 for symbol in symbols)
