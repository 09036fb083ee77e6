"""The register code inside `T.SimdVF`: 32-bit arithmetic on 64 lanes of a tile in UB."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from generator.compiler.emit import lanes
from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.values import Values
from generator.compiler.ir import COMPARISONS, NARROW_INTEGERS, Const, Expr, Load, Op, Reduce, Scalar, convert
from generator.compiler.layout import Layout, is_count
from generator.compiler.nest import Loop, View

# One staged statement keeps its whole loop in source order. TileLang still adds the flags and buffer versions, but
# skips a search for a better order that takes seconds and, in these loops, has none to find.
IN_SOURCE_ORDER = "T.Stage(0)"

_INSTRUCTIONS = {"log": "ln", "shift_right": "shr"}
_ROUNDINGS = {"floor": "ROUND_F", "ceil": "ROUND_C", "trunc": "ROUND_Z", "nearbyint": "ROUND_R"}
_OVERFLOWING = ("add", "sub", "mul", "neg", "abs", "not", "shift_left")
_COMMUTATIVE = ("add", "mul", "max", "min")


def _is_number(node: Expr) -> bool:
    return isinstance(node, Const | Scalar)


def _with_immediate(node: Op) -> tuple[Expr, Expr] | None:
    """The register and the number, if the instruction has a form that takes a number directly."""
    if node.name in (*_COMMUTATIVE, *COMPARISONS) and _is_number(node.args[1]):
        return node.args[0], node.args[1]
    return (node.args[1], node.args[0]) if node.name in _COMMUTATIVE and _is_number(node.args[0]) else None


def _cut_quotient(node: Expr) -> Op | None:
    """A quotient that `node` cuts to a whole number. It must be rounded correctly, or 6 / 3 could give 1."""
    if isinstance(node, Op) and node.name in ("floor", "ceil", "trunc", "cast"):
        return quotient if isinstance(quotient := node.args[0], Op) and quotient.name == "div" else None
    return None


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
        if is_count(node):
            return ()
        node = _cut_quotient(node) or node
        return pair[:1] if isinstance(node, Op) and (pair := _with_immediate(node)) else node.operands

    def loops_needed(self, view: View) -> Iterable[Loop]:
        return [loop for loop in view.loops if loop in (self.layout.rows, self.layout.cols)]

    def spell(self, node: Expr) -> str:
        if isinstance(node, Load):
            return self._load(self.kernel.plan.nest.views[node])
        if not isinstance(node, Op):
            return self.broadcast(node)
        if is_count(node):
            return self._count()
        overflows = node.dtype in NARROW_INTEGERS and node.name in _OVERFLOWING
        return lanes.wrap(self._operation(node), node.dtype) if overflows else self._operation(node)

    def number(self, node: Expr) -> str:
        return super().number(Const(node.value, lanes.lane_dtype(node.dtype)) if isinstance(node, Const) else node)

    def broadcast(self, number: Expr) -> str:
        if isinstance(number, Const) and number.dtype == "bool":
            return "T.simd.pset(32)" if number.value else "T.simd.pnot(full, full)"
        return f'T.simd.vdup({self.number(number)}, "{lanes.lane_dtype(number.dtype)}", full)'

    def store(self, view: View, node: Expr) -> None:
        dtype = view.buffer.dtype
        value = self.value(_as_stored(node, dtype))
        self.code.line(lanes.store(self._address(view), value, dtype, self.layout.cols in view.loops))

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
        name = self.kernel.names.fresh(
            f"{reduction.origin.operator}_{'total' if reduction.name == 'add' else reduction.name}"
        )
        if self.layout.form == "row":
            folded = f"T.simd.vdupv(T.simd.vc{reduction.name}({partial}, full), full)"
            partial = f"lane_product({partial}, full)" if reduction.name == "mul" else folded
        self.code.line(f"{name} = {partial}")
        self.known[reduction] = name

    def _is_ready(self, node: Expr) -> bool:
        return self.kernel.plan.reduced_tile_loop in self._open if is_count(node) else super()._is_ready(node)

    def _count(self) -> str:
        """Each lane's position along the reduced loop."""
        is_row = self.layout.form == "row"
        first, start = ("reg * LANES", "col_start") if is_row else ("row", "row_start")
        first = f"T.int32({start}) + {first}" if self.kernel.schedule.streamed else first
        positions = f'T.simd.vci({first}, "int32")' if is_row else f'T.simd.vdup({first}, "int32", full)'
        return lanes.cast(positions, "int32", "float32")

    def _address(self, view: View) -> str:
        spanned = {self.layout.rows: "row", self.layout.cols: "reg * LANES"}
        tile = f"as_bytes({self.staged[view]})" if view.buffer.dtype == "bool" else self.staged[view]
        return f"{tile}[{', '.join(at for loop, at in spanned.items() if loop in view.loops) or 0}]"

    def _load(self, view: View) -> str:
        return lanes.load(self._address(view), view.buffer.dtype, self.layout.cols in view.loops)

    def _operation(self, node: Op) -> str:
        if pair := _with_immediate(node):
            register, number = self.known[pair[0]], self.number(pair[1])
            if node.name in COMPARISONS:
                return f'T.simd.vcmps({register}, {number}, full, "{node.name}")'
            return f"T.simd.v{node.name}s({register}, {number}, full)"
        args = self._arguments(node)
        unit = "p" if node.dtype == "bool" else "v"
        if node.name == "select":
            return f"T.simd.{unit}sel({args[1]}, {args[2]}, {args[0]})"
        if node.name == "cast":
            return lanes.cast(args[0], node.args[0].dtype, node.dtype)
        if node.name == "shift_left":
            return lanes.shift_left(*args)
        if node.name == "reinterpret":
            return lanes.reinterpret(args[0], node.dtype)
        if node.name in _ROUNDINGS:
            return f'whole({args[0]}, "{_ROUNDINGS[node.name]}", full)'
        if node.name in COMPARISONS:
            return f'T.simd.vcmp({args[0]}, {args[1]}, full, "{node.name}")'
        if node.name.startswith("round_to_"):
            return lanes.widen(lanes.narrow(args[0], node.name.removeprefix("round_to_")))
        # The default division is correctly rounded but some twenty instructions long; the bare one is within an ulp.
        options = ', precision="ftz_true"' if node.name == "div" else ""
        return f"T.simd.{unit}{_INSTRUCTIONS.get(node.name, node.name)}({', '.join(args)}, full{options})"

    def _arguments(self, node: Op) -> list[str]:
        if (quotient := _cut_quotient(node)) is None:
            return [self.known[arg] for arg in node.args]
        name = self.kernel.names.fresh("exact_quotient")
        self.code.line(f"{name} = T.simd.vdiv({', '.join(self.known[arg] for arg in quotient.args)}, full)")
        return [name]


def _as_stored(node: Expr, dtype: str) -> Expr:
    """A store rounds a float and cuts an integer anyway, and takes a predicate as ones and zeros."""
    if isinstance(node, Op):
        cuts = node.name == "cast" and dtype in NARROW_INTEGERS and node.args[0].dtype != "float32"
        if cuts or node.name == f"round_to_{dtype}":
            return node.args[0]
    return convert(node, "int32") if dtype == "bool" else node
