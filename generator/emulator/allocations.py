"""Recovers what a kernel allocates on chip, and where TileLang put each buffer when it merged them."""

import math
from typing import Any

from tilelang import tvm
from tilelang.ascend import pipeline, transform
from tilelang.backend.pass_pipeline.pipeline_utils import should_disable_shared_memory_reuse
from tvm import tirx

from generator.contract import Failure, FailureError
from generator.emulator.kernel import Allocation, Memory, Placement

MEMORIES: dict[str, Memory] = {
    "shared": "UB", "shared.l1": "L1", "shared.l0a": "L0A", "shared.l0b": "L0B", "shared.l0c": "L0C",
}  # fmt: skip
MARKER = "opwright_place"


@tvm.instrument.pass_instrument
class BufferWatcher:
    """Keeps what two of TileLang's passes are given, since they erase the buffers' versions and then their names."""

    def __init__(self) -> None:
        self.inputs: dict[str, tvm.IRModule] = {}

    def run_before_pass(self, module: tvm.IRModule, info: tvm.transform.PassInfo) -> None:
        if info.name in ("tl.RewriteAscendBufferVersionLayout", "tl.MergeUBAllocations"):
            self.inputs[info.name] = tvm.IRModule(dict(module.functions))  # a pass may edit its module in place


def allocations(watcher: BufferWatcher) -> tuple[Allocation, ...]:
    """Each memory's largest allocation, with its buffers. Call it in the pass context that was watched."""
    versions = _versions(watcher.inputs["tl.RewriteAscendBufferVersionLayout"])
    buffers: list[tirx.Buffer] = []
    merged = _nodes(_merge_with_markers(watcher.inputs["tl.MergeUBAllocations"], buffers))
    # A UB size that depends on the arguments comes from the launcher, and leaves the buffers with no fixed places.
    in_ub = [buffer for buffer in buffers if _memory(buffer) == "UB"]
    fixed = all(isinstance(extent, tirx.IntImm) for buffer in in_ub for extent in buffer.shape)
    unplaced = () if fixed else (Allocation("UB", tuple(dict.fromkeys(str(item.data.name) for item in in_ub)), 0),)
    sizes: dict[Memory, int] = {}
    for node in merged:
        if isinstance(node, tirx.AllocBuffer) and (memory := _memory(node.buffer)) and (fixed or memory != "UB"):
            sizes[memory] = max(sizes.get(memory, 0), _constant_bytes(node.buffer))
    placed: dict[Memory | None, list[Placement]] = {}
    for index, offset in sorted(_marked_offsets(merged).items()):
        buffer = buffers[index]
        if _memory(buffer) not in sizes:
            continue
        name = str(buffer.data.name)
        placement = Placement(name, int(offset), _constant_bytes(buffer), versions.get(name, 1))
        placed.setdefault(_memory(buffer), []).append(placement)
    return unplaced + tuple(
        Allocation(memory, tuple(dict.fromkeys(item.name for item in placed[memory])), size, tuple(placed[memory]))
        for memory, size in sizes.items()
    )


def _merge_with_markers(module: tvm.IRModule, buffers: list[tirx.Buffer]) -> tvm.IRModule:
    """Merge again, with a marker that points at each buffer's first byte: the pass adds the buffer's offset to it."""

    def mark(node: tirx.AllocBuffer) -> tirx.Stmt:
        if not _memory(node.buffer):
            return node
        buffers.append(node.buffer)
        first_byte = tirx.tvm_access_ptr(tirx.type_annotation("uint8"), node.buffer.data, 0, 1, 1)
        return tirx.SeqStmt([node, tirx.Evaluate(tirx.call_extern("int32", MARKER, len(buffers) - 1, first_byte))])

    marked = {
        name: function.with_body(tirx.stmt_functor.ir_transform(function.body, None, mark, ["tirx.AllocBuffer"]))
        for name, function in module.functions.items()
    }
    merge = transform.MergeUBAllocations(pipeline._MERGE_UB_ALIGNMENT, should_disable_shared_memory_reuse())
    return merge(tvm.IRModule(marked))


def _marked_offsets(nodes: list[Any]) -> dict[int, tirx.PrimExpr]:
    calls = [node.args for node in nodes if isinstance(node, tirx.Call) and len(node.args) == 3]
    return {
        int(index): tvm.arith.Analyzer().simplify(pointer.args[2])
        for name, index, pointer in calls
        if isinstance(name, tirx.StringImm) and name.value == MARKER
    }


def _versions(module: tvm.IRModule) -> dict[str, int]:
    maps = [
        node.node for node in _nodes(module) if isinstance(node, tirx.AttrStmt) and node.attr_key == "tl.buffer_version"
    ]
    return {str(storage.name): int(count) for versions in maps for storage, count in versions.items()}


def _nodes(module: tvm.IRModule) -> list[Any]:
    nodes: list[Any] = []
    for function in module.functions.values():
        tirx.stmt_functor.post_order_visit(function.body, nodes.append)
    return nodes


def _memory(buffer: tirx.Buffer) -> Memory | None:
    return MEMORIES.get(buffer.scope().removesuffix(".dyn"))


def _constant_bytes(buffer: tirx.Buffer) -> int:
    if not all(isinstance(extent, tirx.IntImm) for extent in buffer.shape):
        message = f"the emulator does not model T.alloc_l1 or T.alloc_l0 with a run-time size, as for {buffer.name}"
        raise FailureError(Failure("B", "not_modelled", message))
    return (math.prod(extent.value for extent in buffer.shape) * buffer.dtype.bits * buffer.dtype.lanes + 7) // 8
