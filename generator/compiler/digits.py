"""Takes divisions out of indices where the axes' extents allow, so that reshapes and repeats come down to strides."""

from collections.abc import Iterator, Mapping
from functools import cache

import sympy

from generator.compiler.indices import ZERO, Digit, Size, axes_of, product, same
from generator.compiler.positions import is_strided

Extents = Mapping[sympy.Symbol, Size]


def recombined(offset: Size) -> Size:
    """Put a flat position back together where the buffer holds its digits densely, as a reshaped tensor does."""
    for last in offset.atoms(Digit):
        flat, stride, _, total = last.args
        if stride != 1 or (step := offset.coeff(last)) == 0:
            continue
        digits = [each for each in offset.atoms(Digit) if each.args[0] == flat and offset.coeff(each) != 0]
        # A digit is missing where the buffer is broadcast along it.
        complete = same(product(digit.args[2] for digit in digits), total)
        if complete and all(same(offset.coeff(digit), step * digit.args[1]) for digit in digits):
            return recombined(sympy.expand(offset - sum(offset.coeff(each) * each for each in digits) + step * flat))
    return offset


def resolved(index: Size, extents: Extents) -> Size:
    """`index` without the digits that whole axes make up."""

    def plain(*args: Size) -> Size:
        flat, stride, extent, total = args
        if above := _divided(recombined(sympy.expand(flat)), stride, extents):
            if same(stride * extent, total):
                return above[0]
            if parts := _divided(above[0], extent, extents):
                return parts[1]
        return Digit(*args)

    return index.replace(Digit, plain)


def factors(index: Size, extents: Extents) -> Iterator[tuple[sympy.Symbol, Size, Size]]:
    """The axes that straddle a digit of `index`, each with the extents of the two axes that would not."""
    for digit in sorted(index.atoms(Digit), key=str):
        flat, stride, extent, _ = map(sympy.expand, digit.args)
        for axis in sorted(axes_of(flat), key=str) if is_strided(flat) else ():
            for divisor in (stride, stride * extent):
                inner = _exact(divisor, flat.coeff(axis))
                if inner not in (None, 1) and (outer := _exact(extents[axis], inner)) not in (None, 1):
                    yield axis, outer, inner


@cache
def _exact(total: Size, divisor: Size) -> Size | None:
    """The quotient, if it is whole for all sizes."""
    if divisor == 0 or (total != 0 and not divisor.free_symbols <= total.free_symbols):
        return None
    quotient = sympy.cancel(total / divisor) if (total / divisor).has(sympy.Add) else total / divisor
    return quotient if sympy.denom(sympy.together(quotient)) == 1 else None


def _divided(flat: Size, divisor: Size, extents: Extents) -> tuple[Size, Size] | None:
    """The quotient and the remainder, if each axis goes wholly into one of them."""
    if divisor == 1:
        return flat, ZERO
    flat, axes = sympy.expand(flat), axes_of(flat)
    if not is_strided(flat) or not axes <= extents.keys():
        return None
    offset = flat.xreplace(dict.fromkeys(axes, ZERO))
    quotient = remainder = ZERO
    for factor, stride in [(1, offset), *((axis, flat.coeff(axis)) for axis in axes)]:
        if (whole := _exact(stride, divisor)) is None:
            remainder += factor * stride
        else:
            quotient += factor * whole
    least, most = (remainder.xreplace({axis: (extents[axis] - 1) * end for axis in axes}) for end in (ZERO, 1))
    return (quotient, remainder) if least.is_nonnegative and sympy.expand(divisor - 1 - most).is_nonnegative else None
