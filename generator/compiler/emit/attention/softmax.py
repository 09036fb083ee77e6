"""The Vector cores' part of attention: a softmax that is corrected as each tile of keys arrives."""

from typing import cast

from generator.compiler.attention.routine import PRODUCT
from generator.compiler.emit import lanes
from generator.compiler.emit.attention.operands import Operands
from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.simd import Registers
from generator.compiler.ir import Load

_EACH_ROW = "for row in T.serial(height):"
_EACH_KEY = "for reg in T.serial(TILE_N // LANES):"
_EACH_COLUMN = "for reg in T.serial(T.ceildiv(part_width, LANES)):"


class OnlineSoftmax:
    """For each row, `peak` is the largest score so far, and `total` and `weighted` are sums relative to it."""

    def __init__(self, operands: Operands) -> None:
        self.operands, self.tiles, self.attention = operands, operands.tiles, operands.tiles.attention
        self.code = operands.frame.code
        # With every load already known, `Registers` needs nothing of a nest's kernel that a frame lacks.
        self.registers = Registers(cast(Kernel, operands.frame), {})

    def start(self) -> None:
        with self.registers.function("No key has been seen."):
            self.code.line("# A finite peak gives a masked score the weight 0, where minus infinity would give NaN.")
            self.code.line('T.simd.vsts(peak_ub[0], T.simd.vdup(T.min_value("float32"), "float32", full), full)')
            self.code.line('zero = T.simd.vdup(T.float32(0), "float32", full)')
            self.code.line("T.simd.vsts(total_ub[0], zero, full)")
            with self.code.block(_EACH_ROW), self.code.block("for reg in T.serial(T.ceildiv(tile_width, LANES)):"):
                self.code.line("T.simd.vsts(weighted_ub[row, reg * LANES], zero, full)")

    def score(self) -> None:
        with self.registers.function("Turn the products into scores, and raise each row's peak."):
            self.code.line('masked = T.simd.vdup(-T.infinity("float32"), "float32", full)')
            with self.code.block(_EACH_ROW):
                self.code.line('old_peak = T.simd.vld(peak_ub[row], "BRC_B32")')
                self._running("peaks", "old_peak")
                with self.code.block(_EACH_KEY), self.registers.scope():
                    self.code.line(f"score = T.simd.vsel({self._modified()}, masked, {self._visible()})")
                    self.code.line("T.simd.vsts(scores_ub[row, reg * LANES], score, full)")
                    self.code.line("peaks = T.simd.vmax(peaks, score, full)")
                self.code.line("peak = T.simd.vcmax(peaks, full)")
                self._keep("peak_ub", "peak")
                self._keep("decay_ub", "T.simd.vexp(T.simd.vsub(old_peak, peak, full), full)")

    def weigh(self) -> None:
        with self.registers.function("Exponentiate, and add to each row's total."), self.code.block(_EACH_ROW):
            self.code.line('peak = T.simd.vld(peak_ub[row], "BRC_B32")')
            self._running("sums", 'T.simd.vdup(T.float32(0), "float32", full)')
            with self.code.block(_EACH_KEY):
                self.code.line("weight = T.simd.vexpdif(T.simd.vld(scores_ub[row, reg * LANES]), peak, full)")
                self.code.line(
                    lanes.store("weights_ub[row, reg * LANES]", "weight", self.attention.value.buffer.dtype, True)
                )
                self.code.line("sums = T.simd.vadd(sums, weight, full)")
            self.code.line('decay = T.simd.vld(decay_ub[row], "BRC_B32")')
            self.code.line('earlier = T.simd.vmul(T.simd.vld(total_ub[row], "BRC_B32"), decay, full)')
            self._keep("total_ub", "T.simd.vadd(earlier, T.simd.vcadd(sums, full), full)")

    def accumulate(self) -> None:
        with (
            self.registers.function("Bring the weighted values to the new peak, and add these."),
            self.code.block(_EACH_ROW),
        ):
            self.code.line('decay = T.simd.vld(decay_ub[row], "BRC_B32")')
            with self.code.block(_EACH_COLUMN):
                held = "weighted_ub[row, part * TILE_K + reg * LANES]"
                self.code.line(f"earlier = T.simd.vmul(T.simd.vld({held}), decay, full)")
                self.code.line("update = T.simd.vld(update_ub[row, reg * LANES])")
                self.code.line(f"T.simd.vsts({held}, T.simd.vadd(earlier, update, full), full)")

    def finish(self) -> None:
        with self.registers.function("Divide by the total."), self.code.block(_EACH_ROW):
            total = 'T.simd.vld(total_ub[row], "BRC_B32")'
            if self.attention.empty_rows_are_zero:
                self.code.line("# The peak's own weight is 1, so only a wholly masked row has a smaller total.")
                total = f"T.simd.vmaxs({total}, T.float32(1), full)"
            self.code.line(f"total = {total}")
            with self.code.block(_EACH_COLUMN):
                self.code.line("weighted = T.simd.vld(weighted_ub[row, part * TILE_K + reg * LANES])")
                self.code.line('mean = T.simd.vdiv(weighted, total, full, precision="ftz_true")')
                self.code.line(
                    lanes.store("out_ub[row, reg * LANES]", "mean", self.attention.output.buffer.dtype, True)
                )

    def _running(self, name: str, start: str) -> None:
        self.code.line(f'{name} = T.simd.alloc_var("float32")')
        self.code.line(f"{name} = {start}")

    def _keep(self, buffer: str, register: str) -> None:
        self.code.line(f'T.simd.vsts({buffer}[row], {register}, full, "ONEPT_B32")')

    def _modified(self) -> str:
        self.code.line("product = T.simd.vld(scores_ub[row, reg * LANES])")
        self.registers.known[PRODUCT] = "product"
        for load, name in self.tiles.modifiers.items():
            self.code.line(f"{name}_value = {self._loaded(load, name)}")
            self.registers.known[load] = f"{name}_value"
        return self.registers.value(self.attention.score)

    def _loaded(self, load: Load, name: str) -> str:
        spans = self.tiles.spans(load)
        at = ", ".join("row" if axis == self.tiles.rows else "reg * LANES" for axis in spans) or "0"
        tile = f"as_bytes({name}_ub)" if load.dtype == "bool" else f"{name}_ub"
        return lanes.load(f"{tile}[{at}]", load.buffer.dtype, along_lanes=self.attention.keys in spans)

    def _visible(self) -> str:
        """Which lanes hold keys that exist and that this row may see."""
        self.code.line('lane = T.simd.vci(reg * LANES, "int32")')
        self.code.line('exists = T.simd.vcmps(lane, key_count, full, "lt")')
        self.code.line('before_end = T.simd.vcmps(lane, end_lane + row * end_per_row, exists, "lt")')
        if self.attention.first is None:
            return "before_end"
        self.code.line('in_window = T.simd.vcmps(lane, first_lane + row * first_per_row, before_end, "ge")')
        return "in_window"
