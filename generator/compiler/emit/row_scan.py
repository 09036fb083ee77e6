"""The running sum of many contiguous rows of floats, in SIMD registers: one pass, with a core for each row."""

from generator.compiler.emit import lanes
from generator.compiler.emit.frame import Frame
from generator.compiler.emit.items import write
from generator.compiler.emit.staging import allocate, fix_versions
from generator.compiler.ir import FLOATS
from generator.compiler.ordering import Scan, lines_of
from generator.compiler.schedule import LANES, STAGES, VECTOR_CORES, Staging
from generator.contract import Schedule

TILE = 8192
DISTANCES = (1, 2, 4, 8, 16, 32)
FEWEST_ROWS, SHORTEST_ROW = VECTOR_CORES // 4, 4 * LANES
NOTES = {
    "Tiling": f"The cores take the rows in turn, and each row in tiles of {TILE} elements.",
    "Tails": "The copies of a row's last tile are shorter. No lane depends on a later one, so the rest do no harm.",
    "Carry": (
        "A register is summed in six steps, each of which adds the lanes twice as far back. Its last lane goes on to "
        "the next register. The sum of the earlier tiles waits in UB and is added apart, which keeps the error small."
    ),
}


def suits(scan: Scan) -> bool:
    x, out = scan.reads[0], scan.writes[0]
    return scan.combination == "add" and x.dtype == out.dtype in FLOATS and lines_of(x, scan.dim)["inner"] == 1


def row_scan(scan: Scan) -> Frame:
    sizes = lines_of(scan.reads[0], scan.dim)
    when = (sizes["outer"] >= FEWEST_ROWS) & (sizes["length"] >= SHORTEST_ROW)
    frame = Frame("row_scan", Schedule("scan", (TILE,), VECTOR_CORES, STAGES, streamed=True), scan, when)
    frame.notes = NOTES
    for name, buffer in (("x", scan.reads[0]), ("out", scan.writes[0])):
        frame.tensor(name, buffer, {"rows": sizes["outer"], "cols": sizes["length"]})
    constants = {"CORES": VECTOR_CORES, "STAGES": STAGES, "TILE": TILE}
    with frame.function("Each core streams whole rows.", constants), frame.code.block("with T.Kernel(CORES) as core:"):
        _allocate(frame)
        frame.work_out("tiles", "ceil_div(cols, TILE)")
        with frame.code.block(
            "for step in T.Pipelined(T.int32(T.ceildiv(rows - core, CORES) * tiles), num_stages=STAGES):"
        ):
            _tile(frame)
    return frame


def _allocate(frame: Frame) -> None:
    for name in ("x_ub", "out_ub"):
        allocate(frame, name, Staging("UB", frame.dtype, TILE, STAGES), "(TILE,)")
    allocate(frame, "carry_ub", Staging("UB", "float32", LANES), "(LANES,)")
    fix_versions(frame)
    frame.code.line("T.assume_no_conflict(out)")
    with frame.code.detail("with T.SimdVF():", "Nothing is carried into the first tile."):
        frame.code.line("full = T.simd.pset(32)")
        frame.code.line('T.simd.vsts(carry_ub[0], T.simd.vdup(T.float32(0), "float32", full), full)')


def _tile(frame: Frame) -> None:
    frame.let("row", "T.truncdiv(T.int64(step), tiles) * CORES + core")
    frame.let("start", "T.truncmod(T.int64(step), tiles) * TILE")
    frame.let("width", "T.min(cols - start, TILE)", "int32")
    frame.let("carried", "T.Select(start + TILE < cols, LANES, 0)", "int32")
    frame.code.line("T.copy(x[row, start : start + width], x_ub[0:width])")
    with frame.code.detail("with T.SimdVF():", "Sums the tile, and carries its total on unless the row ends."):
        _registers(frame)
    frame.code.line("T.copy(out_ub[0 : T.int64(width)], out[row, start : start + width])")


def _registers(frame: Frame) -> None:
    write(
        frame,
        """
        full = T.simd.pset(32)
        zeros = T.simd.vdup(T.float32(0), "float32", full)
        base = T.simd.vld(carry_ub[0])
        total = T.simd.alloc_var("float32")
        total = zeros
        """,
    )
    for back in DISTANCES:
        frame.code.line(f'lane_{back} = T.simd.vci(T.int32({-back}), "int32")')
        frame.code.line(f'has_{back} = T.simd.vcmps(lane_{back}, T.int32(0), full, "ge")')
        frame.code.line(f"back_{back} = T.simd.vmaxs(lane_{back}, T.int32(0), full)")
    with frame.code.block("for reg in T.serial(T.ceildiv(width, LANES)):"):
        _register(frame)
    frame.code.line("carry = T.simd.vsel(T.simd.vadd(base, total, full), zeros, T.simd.update_mask(carried))")
    frame.code.line("T.simd.vsts(carry_ub[0], carry, full)")


def _register(frame: Frame) -> None:
    code = frame.code
    code.line(f"sum_1 = {lanes.load('x_ub[reg * LANES]', frame.dtype, along_lanes=True)}")
    for back in DISTANCES:
        earlier = f"T.simd.vsel(T.simd.vselr(sum_{back}, back_{back}), zeros, has_{back})"
        code.line(f"sum_{2 * back} = T.simd.vadd(sum_{back}, {earlier}, full)")
    code.line(f"in_tile = T.simd.vadd(sum_{LANES}, total, full)")
    code.line('total = T.simd.vdupv(in_tile, full, "POS_HIGHEST")')
    code.line("result = T.simd.vadd(in_tile, base, full)")
    code.line(lanes.store("out_ub[reg * LANES]", "result", frame.dtype, along_lanes=True))
