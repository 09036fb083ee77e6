"""Vector-core kernels: elementwise, and reductions along rows or down columns, resident in UB or streamed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.simd import Registers
from generator.compiler.emit.staging import (
    allocate,
    copy_in,
    copy_out,
    declare_disjoint_stores,
    fix_versions,
    keep_order,
)
from generator.compiler.ir import Expr, Reduce
from generator.compiler.nest import View, own_leaves

_DIGITS = {"rows": ("row_start", "row_tiles", "tile_rows"), "cols": ("col_start", "col_tiles", "pitch")}
_LENGTHS = {"rows": "height", "cols": "width"}


def emit_vector(kernel: Kernel) -> None:
    slides = kernel.plan.layout.form == "elementwise" and kernel.plan.nest.reduced
    (_SlidingKernel if slides else _VectorKernel)(kernel).emit()


class _VectorKernel:
    """A tile is `height` rows of `width` elements, `pitch` apart in UB. Core n takes tiles n, n + CORES, and so on."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.code, self.plan = kernel, kernel.code, kernel.plan
        self.nest, self.layout, self.streamed = self.plan.nest, self.plan.layout, self.plan.schedule.streamed
        # A reduction runs `along` one of the tile's loops, once for each step `across` it.
        rows, cols = self.layout.rows, self.layout.cols
        self.across, self.along = (cols, rows) if self.layout.form == "column" else (rows, cols)
        outer = self.layout.outer(self.nest)
        self.batches = [loop for loop in outer if not loop.reduced]
        self.outer_reduced = [loop for loop in outer if loop.reduced]
        self.tiled = [kernel.extents[loop] for loop in (rows, cols) if loop and not loop.reduced]
        self.staged: dict[View, str] = {}
        self.registers = Registers(kernel, self.staged)

    def emit(self) -> None:
        kernel, inputs = self.kernel, self.nest.inputs
        with kernel.function(self._summary()), self.code.block("with T.Kernel(CORES) as core:"):
            totals = self._allocate()
            with kernel.one_task():
                self._choose_tile()
            self._shape_tiles()
            copy_in(kernel, self.staged, filter(self.plan.is_invariant, inputs))
            with self._each_tile():
                per_tile = [view for view in inputs if not (self.streamed and view.moves_with_reduction)]
                copy_in(kernel, self.staged, [view for view in per_tile if not self.plan.is_invariant(view)])
                if self.streamed:
                    self._stream(totals)
                else:
                    self._compute_resident()

    def _summary(self) -> str:
        if self.layout.form == "elementwise":
            return "Elementwise, in tiles that are double-buffered through UB."
        lines = "rows" if self.layout.form == "row" else "columns"
        if self.nest.parts:
            return "The first step in reducing a whole tensor: each core reduces every CORES-th chunk to one value."
        if self.streamed:
            return f"Reduces {lines} of any length, which stream through UB once for each pass."
        return f"Reduces {lines} of up to {self.plan.resident_limit} elements, which stay in UB for all passes."

    def _allocate(self) -> dict[Reduce, str]:
        kernel, rows, cols = self.kernel, self.layout.rows, self.layout.cols
        sizes = {(True, True): "TILE", (False, True): "MAX_COLS" if rows else "TILE", (True, False): "MAX_ROWS"}
        for view, staging in self.plan.staged.items():
            size = sizes.get((rows in view.loops, cols in view.loops), "1")
            self.staged[view] = allocate(kernel, f"{kernel.tensors[view]}_ub", staging, f"({size},)")
        lanes = "MAX_ROWS * LANES" if rows else "LANES"
        size = {"column": "MAX_COLS", "elementwise": "TILE"}.get(self.layout.form, lanes)
        totals = {
            each: allocate(kernel, f"{each.origin.operator}_{each.name}_ub", staging, f"({size},)")
            for each, staging in self.plan.totals.items()
        }
        fix_versions(kernel)
        return totals

    def _choose_tile(self) -> None:
        """The tile's shape follows the sizes, so that short rows still fill it and every core has work."""
        work_out, form = self.kernel.work_out, self.layout.form
        batch = "".join(f"{self.kernel.extents[loop]} * " for loop in self.batches)
        if form == "column":
            most = "MAX_COLS" if self.streamed else "T.min(T.truncdiv(TILE // LANES, rows) * LANES, MAX_COLS)"
            work_out("pitch", f"share(cols, spread({batch}cols, {most}, CORES, LANES), LANES)", "int32")
            work_out("tile_rows", "T.truncdiv(TILE, pitch)" if self.streamed else "rows", "int32")
        elif self.nest.parts:
            work_out("pitch", "spread(cols, TILE, CORES, 16 * LANES)", "int32")
        elif form == "row":
            work_out("pitch", "share(cols, TILE, LANES)" if self.streamed else "ceil_div(cols, LANES) * LANES", "int32")
        else:
            work_out(
                "pitch",
                "share(cols, MAX_COLS, LANES)" if self.layout.rows else "spread(cols, TILE, CORES, 4 * LANES)",
                "int32",
            )
        if self.streamed or form != "row":
            work_out("col_tiles", "ceil_div(cols, pitch)")
        if self.layout.rows and form != "column":
            lines = f"{batch}rows * col_tiles" if form == "elementwise" else f"{batch}rows"
            work_out(
                "tile_rows", f"share(rows, spread({lines}, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES))", "int32"
            )
        if self.layout.rows and (self.streamed or form != "column"):
            work_out("row_tiles", "ceil_div(rows, tile_rows)")
        work_out("tiles", " * ".join(count for _, count, _ in self._tile_digits()) or "1")
        if self.streamed:
            work_out("chunks", " * ".join(count for _, count, _ in self._chunk_digits()), "int32")
        elif form != "elementwise":
            self.kernel.let(_LENGTHS[self._reduced_name], self._reduced_name, "int32")

    @property
    def _reduced_name(self) -> str:
        return "cols" if self.layout.form == "row" else "rows"

    def _tile_digits(self) -> list[tuple[str, str, str]]:
        return [*self.kernel.loop_digits(self.batches), *(_DIGITS[name] for name in self.tiled)]

    def _chunk_digits(self) -> list[tuple[str, str, str]]:
        return [*self.kernel.loop_digits(self.outer_reduced), _DIGITS[self._reduced_name]]

    def _shape_tiles(self) -> None:
        for view, storage in self.staged.items():
            if self.layout.rows in view.loops and self.layout.cols in view.loops:
                self.staged[view] = self.kernel.names.fresh(f"{self.kernel.tensors[view]}_tile")
                self.code.line(f"{self.staged[view]} = over_tile({storage}, tile_rows, pitch)")

    def _clip(self, name: str) -> None:
        start, _, size = _DIGITS[name]
        self.kernel.let(_LENGTHS[name], f"T.min({name} - {start}, {size})", "int32")

    @contextmanager
    def _each_tile(self) -> Iterator[None]:
        steps = "T.int32(T.ceildiv(tiles - core, CORES))"
        loop = f"T.serial({steps})" if self.streamed else f"T.Pipelined({steps}, num_stages=STAGES)"
        with self.code.block(f"for step in {loop}:"):
            declare_disjoint_stores(self.kernel)
            keep_order(self.kernel)
            with self.kernel.one_task():
                if self.tiled or self.batches:
                    self.kernel.let("tile", "T.int64(step) * CORES + core")
                self.kernel.decode("tile", self._tile_digits())
                for name in self.tiled:
                    self._clip(name)
            yield

    @contextmanager
    def _each_chunk(self, roots: Sequence[Expr]) -> Iterator[None]:
        shared = self.nest.parts
        count = "T.ceildiv(chunks - T.int32(core), CORES)" if shared else "chunks"
        with self.code.block(f"for chunk in T.Pipelined({count}, num_stages=STAGES):"):
            keep_order(self.kernel)
            with self.kernel.one_task():
                chunk = "(T.int64(chunk) * CORES + core)" if shared else "T.int64(chunk)"
                self.kernel.decode(chunk, self._chunk_digits())
                if self.plan.reduced_tile_loop:
                    self._clip(self._reduced_name)
            copy_in(
                self.kernel, self.staged, [view for view in self.nest.views_read(roots) if view.moves_with_reduction]
            )
            yield

    def _compute_resident(self) -> None:
        registers, nest = self.registers, self.nest
        with registers.function(f"Compute the tile: {_passes(nest.passes)}the result."):
            registers.hoist([*nest.roots, *(each.body for each in nest.reductions)])
            with registers.loop(self.across):
                for reductions in nest.passes:
                    assert self.along
                    for reduction, partial in registers.accumulate(reductions, self.along).items():
                        registers.finish(reduction, partial)
                self._store_results(list(nest.stores))
        copy_out(self.kernel, self.staged, nest.stores)

    def _store_results(self, views: Sequence[View]) -> None:
        """Those with one value for each step across come first."""
        values = self.nest.stores
        self.registers.hoist([values[view] for view in views])
        for loop in (None, self.along):
            if own := [view for view in views if (self.along in view.loops) == bool(loop)]:
                with self.registers.loop(loop):
                    for view in own:
                        self.registers.store(view, values[view])

    def _stream(self, totals: dict[Reduce, str]) -> None:
        registers, nest = self.registers, self.nest
        slot = "reg * LANES" if self.layout.form == "column" else "row * LANES" if self.across else "0"
        slots = {reduction: f"{name}[{slot}]" for reduction, name in totals.items()}
        with registers.function("Clear the running totals."), registers.loop(self.across):
            for reduction, address in slots.items():
                self.code.line(f"T.simd.vsts({address}, {registers.broadcast(reduction.start)}, full)")
        for reductions in nest.passes:
            bodies = [each.body for each in reductions]
            with self._each_chunk(bodies), self._resumed(f"Add this chunk to {_named(reductions)}.", bodies, slots):
                assert self.along
                for reduction, partial in registers.accumulate(reductions, self.along).items():
                    total = f"T.simd.v{reduction.name}(T.simd.vld({slots[reduction]}), {partial}, full)"
                    self.code.line(f"T.simd.vsts({slots[reduction]}, {total}, full)")
        if folded := [view for view in nest.stores if not view.moves_with_reduction]:
            self._finish_stream(folded, slots)
        if moving := [view for view in nest.stores if view.moves_with_reduction]:
            with self._each_chunk([nest.stores[view] for view in moving]):
                self._finish_stream(moving, slots)

    def _finish_stream(self, views: Sequence[View], slots: dict[Reduce, str]) -> None:
        with self._resumed("Compute the result from the totals.", [self.nest.stores[view] for view in views], slots):
            self._store_results(views)
        copy_out(self.kernel, self.staged, views)

    @contextmanager
    def _resumed(self, summary: str, roots: Sequence[Expr], slots: dict[Reduce, str]) -> Iterator[None]:
        """Vector code that picks up the totals of earlier passes."""
        registers = self.registers
        with registers.function(summary):
            registers.hoist(roots)
            with registers.loop(self.across):
                for leaf in own_leaves(roots):
                    if isinstance(leaf, Reduce):
                        registers.finish(leaf, f"T.simd.vld({slots[leaf]})")
                yield


class _SlidingKernel(_VectorKernel):
    """Each chunk is one tap of a window: the whole tile again, at a shifted address."""

    def _summary(self) -> str:
        return "A sliding window: each of its taps adds one shifted tile to the totals in UB."

    def _chunk_digits(self) -> list[tuple[str, str, str]]:
        return self.kernel.loop_digits(self.outer_reduced)

    def _stream(self, totals: dict[Reduce, str]) -> None:
        registers, nest, code = self.registers, self.nest, self.code
        slot = "row * pitch + reg * LANES" if self.layout.rows else "reg * LANES"
        slots = {reduction: f"{name}[{slot}]" for reduction, name in totals.items()}
        with self._each_register("Clear the totals.", []):
            for reduction, address in slots.items():
                code.line(f"T.simd.vsts({address}, {registers.broadcast(reduction.start)}, full)")
        bodies = [each.body for each in slots]
        with self._each_chunk(bodies), self._each_register("Add this tap to the totals.", bodies):
            for each, address in slots.items():
                total = f"T.simd.v{each.name}(T.simd.vld({address}), {registers.value(each.body)}, full)"
                code.line(f"T.simd.vsts({address}, {total}, full)")
        with self._each_register("Compute the result from the totals.", nest.roots):
            for reduction, address in slots.items():
                registers.finish(reduction, f"T.simd.vld({address})")
            for view, value in nest.stores.items():
                registers.store(view, value)
        copy_out(self.kernel, self.staged, nest.stores)

    @contextmanager
    def _each_register(self, summary: str, roots: Sequence[Expr]) -> Iterator[None]:
        registers = self.registers
        with registers.function(summary):
            registers.hoist(roots)
            with registers.loop(self.layout.rows), registers.loop(self.layout.cols):
                yield


def _named(reductions: Sequence[Reduce]) -> str:
    words = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum"}
    return " and ".join(f"the {words[each.name]}" for each in reductions)


def _passes(passes: Sequence[Sequence[Reduce]]) -> str:
    return "".join(f"{_named(reductions)}, then " for reductions in passes)
