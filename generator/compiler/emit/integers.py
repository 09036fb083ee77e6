"""The integer operations that take a SIMT thread several statements. Each returns the variable that has the result."""

from collections.abc import Callable

from generator.compiler.emit.kernel import Kernel


def _variables(kernel: Kernel, dtype: str, **values: str) -> list[str]:
    names = [kernel.names.fresh(stem) for stem in values]
    for name, value in zip(names, values.values(), strict=True):
        kernel.let(name, value, dtype)
    return names


def _gcd(kernel: Kernel, dtype: str, left: str, right: str) -> str:
    """Euclid's algorithm, on magnitudes."""
    rest, divisor, earlier = _variables(kernel, dtype, rest=left, divisor=right, earlier="0")
    with kernel.code.block(f"while {rest} != 0:"):
        kernel.code.line(f"{earlier} = {rest}")
        kernel.code.line(f"{rest} = T.truncmod({divisor}, {rest})")
        kernel.code.line(f"{divisor} = {earlier}")
    return divisor


def _power(kernel: Kernel, dtype: str, base: str, exponent: str) -> str:
    """By squaring. A negative exponent gives 0 unless the base is 1 or -1, for which only its last bit counts."""
    one = f"T.{dtype}(1)"
    power, square, bits = _variables(
        kernel,
        dtype,
        power=f"T.{dtype}(T.Or({exponent} >= 0, T.abs({base}) == 1))",
        square=base,
        bits=f"T.Select({exponent} < 0, {exponent} & {one}, {exponent})",
    )
    with kernel.code.block(f"while {bits} != 0:"):
        kernel.code.line(f"{power} = {power} * T.Select(({bits} & {one}) != 0, {square}, {one})")
        kernel.code.line(f"{square} = {square} * {square}")
        kernel.code.line(f"{bits} = {bits} >> {one}")
    return power


def _nonzero(kernel: Kernel, dtype: str, divisor: str) -> str:
    (checked,) = _variables(kernel, dtype, divisor=divisor)
    kernel.code.line(f'require({checked} != 0, "integer division by zero")')
    return checked


STATEMENTS: dict[str, Callable[..., str]] = {"gcd": _gcd, "integer_pow": _power, "nonzero": _nonzero}
