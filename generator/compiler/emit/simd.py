"""The register code inside `T.SimdVF`: float32 arithmetic on 64 lanes of a tile in UB."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.values import Values
from generator.compiler.ir import COMPARISONS, Const, Expr, Load, Op, Reduce, Scalar
from generator.compiler.layout import Layout
from generator.compiler.nest import Loop, View

# One staged statement keeps its whole loop in source order. TileLang still adds the flags and buffer versions, but
# skips a search for a better order that takes seconds and, in these loops, has none to find.
IN_SOURCE_ORDER = "T.Stage(0)"

_INSTRUCTIONS = {"log": "vln", "and": "pand", "or": "por", "not": "pnot"}
_COMMUTATIVE = ("add", "mul", "max", "min")


def _is_number(node: Expr) -> bool:
    return isinstance(node, Const | Scalar)


def _with_immediate(node: Op) -> tuple[Expr, Expr] | None:
    """The register and the number, if the instruction has a form that takes a number directly."""
    if node.name in (*_COMMUTATIVE, *COMPARISONS) and _is_number(node.args[1]):
        return node.args[0], node.args[1]
    return (node.args[1], node.args[0]) if node.name in _COMMUTATIVE and _is_number(node.args[0]) else None


class Registers(Values):
    """`staged` names the UB buffer of each tensor: a 2-D tile, a single row or column, or one element."""

    def __init__(self, kernel: Kernel, staged: dict[View, str]) -> None:
        super().__init__(kernel)
        self.staged = staged

    @property
    def layout(self) -> Layout:
        return self.kernel.plan.layout

    @contextmanager
    def function(self, summary: str) -> Iterator[None]:
        with self.code.detail(f"with {IN_SOURCE_ORDER}, T.SimdVF():", summary), self.scope():
            self.cited = None
            self.code.line("full = T.simd.pset(32)")
            yield

    @contextmanager
    def loop(self, loop: Loop | None) -> Iterator[None]:
        """Over the tile's rows or registers. Lanes past a row's end compute on padding that is never copied out."""
        if loop is None:
            yield
            return
        header = (
            "for row in T.serial(height):"
            if loop == self.layout.rows
            else "for reg in T.serial(T.ceildiv(width, LANES)):"
        )
        with self.code.block(header), self.scope([loop]):
            yield

    def needs(self, node: Expr) -> Iterable[Expr]:
        return pair[:1] if isinstance(node, Op) and (pair := _with_immediate(node)) else node.operands

    def loops_needed(self, view: View) -> Iterable[Loop]:
        return [loop for loop in view.loops if loop in (self.layout.rows, self.layout.cols)]

    def spell(self, node: Expr) -> str:
        if isinstance(node, Load):
            return self._load(self.kernel.plan.nest.views[node])
        return self._operation(node) if isinstance(node, Op) else self.broadcast(node)

    def broadcast(self, number: Expr) -> str:
        return f'T.simd.vdup({self.number(number)}, "float32", full)'

    def store(self, view: View, node: Expr) -> None:
        value, dtype = self.value(_unrounded(node, view.buffer.dtype)), view.buffer.dtype
        if self.layout.cols in view.loops:
            distribution = "NORM_B32" if dtype == "float32" else "PK_B32"
        else:
            distribution = "ONEPT_B32" if dtype == "float32" else "ONEPT_B16"
        narrowed = value if dtype == "float32" else _narrow(value, dtype)
        self.code.line(f'T.simd.vsts({self._address(view)}, {narrowed}, full, "{distribution}")')

    def accumulate(self, reductions: Sequence[Reduce], along: Loop) -> dict[Reduce, str]:
        """One pass over the tile. Each lane of the returned registers holds its own partial result."""
        self.hoist([each.body for each in reductions])
        partials = {each: self.kernel.names.fresh(f"{each.origin.operator}_{each.name}_lanes") for each in reductions}
        for reduction, name in partials.items():
            self.cite(reduction.origin)
            self.code.line(f'{name} = T.simd.alloc_var("float32")')
            self.code.line(f"{name} = {self.broadcast(reduction.start)}")
        with self.loop(along):
            masked = along == self.layout.cols
            if masked:
                self.code.line("tail = T.simd.update_mask(width - reg * LANES)")
            for reduction, name in partials.items():
                mask = 'tail, mode="MODE_MERGING"' if masked else "full"
                self.code.line(f"{name} = T.simd.v{reduction.name}({name}, {self.value(reduction.body)}, {mask})")
        return partials

    def finish(self, reduction: Reduce, partial: str) -> None:
        """Make a reduction's result known. A row's lanes are folded into one, which then fills the register."""
        folds = self.layout.form == "row"
        name = self.kernel.names.fresh(
            f"{reduction.origin.operator}_{'total' if reduction.name == 'add' else reduction.name}"
        )
        self.code.line(
            f"{name} = T.simd.vdupv(T.simd.vc{reduction.name}({partial}, full), full)"
            if folds
            else f"{name} = {partial}"
        )
        self.known[reduction] = name

    def _address(self, view: View) -> str:
        spanned = {self.layout.rows: "row", self.layout.cols: "reg * LANES"}
        return f"{self.staged[view]}[{', '.join(at for loop, at in spanned.items() if loop in view.loops) or 0}]"

    def _load(self, view: View) -> str:
        address, along_lanes = self._address(view), self.layout.cols in view.loops
        if view.buffer.dtype == "float32":
            return f"T.simd.vld({address})" if along_lanes else f'T.simd.vld({address}, "BRC_B32")'
        return _widen(f'T.simd.vld({address}, "{"UNPK_B16" if along_lanes else "BRC_B16"}")')

    def _operation(self, node: Op) -> str:
        if pair := _with_immediate(node):
            register, number = self.known[pair[0]], self.number(pair[1])
            if node.name in COMPARISONS:
                return f'T.simd.vcmps({register}, {number}, full, "{node.name}")'
            return f"T.simd.v{node.name}s({register}, {number}, full)"
        args = [self.known[arg] for arg in node.args]
        if node.name == "select":
            return f"T.simd.vsel({args[1]}, {args[2]}, {args[0]})"
        if node.name in COMPARISONS:
            return f'T.simd.vcmp({args[0]}, {args[1]}, full, "{node.name}")'
        if node.name.startswith("round_to_"):
            return _widen(_narrow(args[0], node.name.removeprefix("round_to_")))
        # The default division is correctly rounded but some twenty instructions long; the bare one is within an ulp.
        options = ', precision="ftz_true"' if node.name == "div" else ""
        return f"T.simd.{_INSTRUCTIONS.get(node.name, f'v{node.name}')}({', '.join(args)}, full{options})"


def _unrounded(node: Expr, dtype: str) -> Expr:
    """A store rounds anyway."""
    return node.args[0] if isinstance(node, Op) and node.name == f"round_to_{dtype}" else node


def _widen(register: str) -> str:
    return f'T.simd.vcvt({register}, "float32", full)'


def _narrow(register: str, dtype: str) -> str:
    # Saturating is the default, but PyTorch overflows to infinity.
    return f'T.simd.vcvt({register}, "{dtype}", full, sat=False)'
