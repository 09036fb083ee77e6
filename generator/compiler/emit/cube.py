"""Matrix products: the Cube accumulates a tile, and its two Vector cores each finish half of it."""

from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.simd import IN_SOURCE_ORDER, Registers
from generator.compiler.emit.simt import Threads
from generator.compiler.emit.staging import (
    allocate,
    copy_in,
    copy_out,
    declare_disjoint_stores,
    fix_versions,
    keep_order,
)
from generator.compiler.ir import Load
from generator.compiler.nest import Loop, View


def emit_cube(kernel: Kernel) -> None:
    code, plan = kernel.code, kernel.plan
    summary = "A matrix product on the Cube, with its epilogue in the Vector cores' registers."
    with (
        kernel.function(summary, size_dtype="int32"),
        code.block("with T.MixedKernel(CORES, sids=2) as (core, vector):"),
    ):
        left, right, accumulator = _allocate_cube(kernel)
        product, staged = _allocate_vector(kernel)
        fix_versions(kernel)
        digits = kernel.loop_digits([loop for loop in plan.layout.outer(plan.nest) if not loop.reduced])
        digits += [("row_start", "row_tiles", "TILE_M"), ("col_start", "col_tiles", "TILE_N")]
        with kernel.one_task():
            kernel.work_out("row_tiles", "T.ceildiv(rows, TILE_M)")
            kernel.work_out("col_tiles", "T.ceildiv(cols, TILE_N)")
            kernel.work_out("tiles", " * ".join(count for _, count, _ in reversed(digits)))
            if len(plan.nest.reduced) > 1:
                kernel.work_out("chunks", " * ".join(count for _, count, _ in _chunk_digits(kernel)), "int32")
        with code.block("for step in T.serial(T.int32(T.ceildiv(tiles - core, CORES))):"):
            declare_disjoint_stores(kernel)
            with kernel.one_task():
                kernel.let("tile", "T.int64(step) * CORES + core")
                kernel.decode("tile", digits, "int32")
            _multiply(kernel, left, right, accumulator)
            with code.block(f"with {IN_SOURCE_ORDER}:"):
                code.line(f"T.dual_copy({accumulator}, {product})")
            _epilogue(kernel, product, staged)


def _allocate_cube(kernel: Kernel) -> list[str]:
    layout = kernel.plan.layout
    assert layout.left and layout.right
    names = (f"{kernel.tensors[layout.left]}_l1", f"{kernel.tensors[layout.right]}_l1", "product_l0c")
    shapes = ("(TILE_M, TILE_K)", "(TILE_N, TILE_K)", "(TILE_M, TILE_N)")
    return [allocate(kernel, *each) for each in zip(names, kernel.plan.cube_buffers, shapes, strict=True)]


def _allocate_vector(kernel: Kernel) -> tuple[str, dict[View, str]]:
    plan = kernel.plan
    (total,) = plan.totals.values()
    product = allocate(kernel, "product_ub", total, "(TILE_M // 2, TILE_N)")
    staged = {plan.nest.output: product}
    for view, staging in plan.staged.items():
        spans = {plan.layout.rows: "TILE_M // 2", plan.layout.cols: "TILE_N"}
        sizes = [size for loop, size in spans.items() if loop in view.loops] or ["1"]
        shape = f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"
        staged[view] = allocate(kernel, f"{kernel.tensors[view]}_ub", staging, shape)
    return product, staged


def _chunk_digits(kernel: Kernel) -> list[tuple[str, str, str]]:
    return [*kernel.loop_digits(kernel.plan.nest.reduced[:-1]), ("depth_start", "T.ceildiv(depth, TILE_K)", "TILE_K")]


def _multiply(kernel: Kernel, left: str, right: str, accumulator: str) -> None:
    code, is_single = kernel.code, len(kernel.plan.nest.reduced) == 1
    origin = kernel.plan.nest.reductions[0].origin
    if origin.place:
        code.line(f"# {origin.place}: {origin.code}")
    chunks = "T.ceildiv(depth, TILE_K)" if is_single else "chunks"
    with code.block(f"for chunk in T.Pipelined({chunks}, num_stages=STAGES):"):
        keep_order(kernel)
        if is_single:
            code.line("depth_start = chunk * TILE_K")
            _load_operands(kernel, left, right)
        else:
            with kernel.one_task():
                kernel.decode("chunk", _chunk_digits(kernel), "int32")
                _load_operands(kernel, left, right)
        code.line(f"T.gemm({left}, {right}, {accumulator}, transpose_B=True, clear_accum=chunk == 0)")


def _load_operands(kernel: Kernel, left: str, right: str) -> None:
    layout, found = kernel.plan.layout, _computed_positions(kernel)
    assert layout.left and layout.right
    kernel.code.line("# Whatever a tile lacks at the matrix's edge is filled with zeros.")
    _load_operand(kernel, layout.left, found[layout.left], left)
    _load_operand(kernel, layout.right, found[layout.right], right)


def _computed_positions(kernel: Kernel) -> dict[View, list[str]]:
    """For each operand, the positions of its tile that no stride gives."""
    nest, scalars = kernel.plan.nest, Threads(kernel)
    factors = [each for each in nest.reductions[0].factors if isinstance(each, Load)]
    scalars.cited = nest.reductions[0].origin.place
    with scalars.scope(kernel.plan.layout.outer(nest)):
        return {nest.views[each]: [f"T.int32({scalars.value(at)})" for at in each.lookups] for each in factors}


def _load_operand(kernel: Kernel, view: View, found: list[str], target: str) -> None:
    layout = kernel.plan.layout
    spans: dict[Loop | None, str] = {
        layout.rows: "row_start : row_start + TILE_M",
        layout.cols: "col_start : col_start + TILE_N",
        layout.depth: "depth_start : depth_start + TILE_K",
    }
    loops = kernel.loops_of(view)
    region = ", ".join([*found, *(spans.get(loop) or kernel.indices[loop] for loop in loops)])
    transposed = "" if loops[-1] == layout.depth else ", transpose=True"
    kernel.code.line(f"T.copy({kernel.tensors[view]}[{region}], {target}{transposed})")


def _epilogue(kernel: Kernel, product: str, staged: dict[View, str]) -> None:
    nest, layout = kernel.plan.nest, kernel.plan.layout
    (contraction,) = nest.reductions
    start = kernel.names.fresh("half_start")
    with kernel.one_task():
        kernel.let(start, "row_start + vector * (TILE_M // 2)", "int32")
        kernel.let("height", f"T.max(T.min(rows - {start}, TILE_M // 2), 0)", "int32")
        kernel.let("width", "T.min(cols - col_start, TILE_N)", "int32")
    copy_in(kernel, staged, nest.views_read([nest.body]), start)
    if nest.body is not contraction or staged[nest.output] != product:
        registers = Registers(kernel, staged)
        with registers.function("Finish this core's half of the tile."):
            registers.hoist([nest.body])
            with registers.loop(layout.cols):
                registers.hoist([nest.body])
                with registers.loop(layout.rows):
                    registers.finish(contraction, f"T.simd.vld({product}[row, reg * LANES])")
                    registers.store(nest.output, nest.body)
    copy_out(kernel, staged, nest.stores, start)
