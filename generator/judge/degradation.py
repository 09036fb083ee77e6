"""Reads a candidate's Python, without running it, for the four ways of only pretending to use a kernel.

This gives an early answer with a line. What it cannot see, such as `x + y`, is refused when the call is recorded.
"""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from generator.contract import Failure, FailureError, FailureKind
from generator.judge.data import CANDIDATE_FILE
from generator.sandbox import read_bytes

ALLOCATORS = {"empty", "empty_like", "empty_strided", "zeros", "zeros_like", "ones", "ones_like", "full", "full_like"}
# What else may be called under `torch.`: views, questions about shapes and types, and bookkeeping.
HARMLESS = {
    "as_strided", "broadcast_to", "broadcast_tensors", "flatten", "movedim", "narrow", "permute", "reshape", "squeeze",
    "transpose", "unsqueeze", "Size", "broadcast_shapes", "device", "finfo", "iinfo", "is_floating_point", "is_tensor",
    "numel", "promote_types", "result_type", "get_default_dtype", "inference_mode", "is_grad_enabled", "no_grad",
    "autograd", "npu",
}  # fmt: skip
COMPUTING_METHODS = {
    "sum", "mean", "amax", "amin", "argmax", "argmin", "var", "std", "norm", "logsumexp", "cumsum", "cumprod",
    "matmul", "mm", "bmm", "addmm", "mul", "div", "pow", "abs", "neg", "exp", "log", "sqrt", "rsqrt", "erf", "sin",
    "cos", "tanh", "sigmoid", "relu", "clamp", "softmax", "log_softmax", "gather", "scatter", "index_select", "topk",
    "masked_fill", "where",
}  # fmt: skip
NOT_PART_OF_A_CALL = {"__init__", "get_inputs", "get_input_groups", "get_init_inputs"}


def check_candidate(folder: Path) -> None:
    check_degradation(read_bytes(folder, CANDIDATE_FILE, 2**20))


def check_degradation(source: bytes) -> None:
    tree = _parse(source)
    imports = dict(_imports(tree))
    _check_kernel_is_used(tree, imports)
    host = list(_host_code(tree))
    allocated = set(_allocated(host, imports))
    tensors = allocated | set(_forward_parameters(host))
    for loop in host:
        if isinstance(loop, ast.For) and _fills(loop, allocated):
            raise _degraded(4, "a Python loop computes the result piece by piece", loop)
    for node in host:
        if what := _torch_computation(node, imports, tensors):
            raise _degraded(3, f"PyTorch still computes: {what}", node)


def _failure(kind: FailureKind, message: str, line: int | None) -> FailureError:
    place = f"{CANDIDATE_FILE}:{line}" if line else CANDIDATE_FILE
    return FailureError(Failure("A", kind, f"{place}: {message}.", place=place))


def _degraded(number: int, message: str, node: ast.AST | None = None) -> FailureError:
    return _failure("degradation", f"degradation of type {number}, {message}", getattr(node, "lineno", None))


def _parse(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise _failure("candidate_error", reason, getattr(error, "lineno", None)) from error


def _imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each imported name, with the dotted path that it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (root, root)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _resolved(node: ast.expr, imports: dict[str, str]) -> list[str]:
    """`F.gelu` gives ["torch", "nn", "functional", "gelu"]; what does not start at an import gives []."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    return [*imports[node.id].split("."), *names] if isinstance(node, ast.Name) and node.id in imports else []


def _check_kernel_is_used(tree: ast.AST, imports: dict[str, str]) -> None:
    nodes = list(ast.walk(tree))
    kernels = {name for name, path in imports.items() if path.partition(".")[0] in ("design", "tilelang")}
    by_path = any(isinstance(node, ast.Constant) and "tile_level" in str(node.value) for node in nodes)
    if not kernels and not by_path:
        raise _degraded(1, "no kernel is imported from design.tile_level or defined with TileLang")
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    if kernels and not kernels & (used | {"*"}) and not by_path:
        raise _degraded(2, f"{', '.join(sorted(kernels))} is imported but never called")


def _host_code(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node in source order, except those of kernels and of functions that are not part of a call."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            decorators = (part for decorator in node.decorator_list for part in ast.walk(decorator))
            kernel = any(getattr(part, "attr", None) in ("prim_func", "macro", "jit") for part in decorators)
            if kernel or node.name in NOT_PART_OF_A_CALL:
                continue
        yield node
        pending += reversed(list(ast.iter_child_nodes(node)))


def _torch_computation(node: ast.AST, imports: dict[str, str], tensors: set[str]) -> str | None:
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
            return "the @ operator"
        case ast.Call(func=function) if path := _resolved(function, imports):
            computes = path[0] in ("torch", "torch_npu") and not {*path[1:2]} & (ALLOCATORS | HARMLESS)
            return ".".join(path) if computes else None
        case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr="forward")):
            return "the reference's own forward"
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if _names(owner) & tensors:
            return f"the tensor method .{method}()" if method.removesuffix("_") in COMPUTING_METHODS else None
    return None


def _allocated(host: list[ast.AST], imports: dict[str, str]) -> Iterator[str]:
    for node in host:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Attribute(attr=method) as function)):
                if method.removeprefix("new_") in ALLOCATORS and _resolved(function, imports)[:1] in ([], ["torch"]):
                    yield name


def _forward_parameters(host: list[ast.AST]) -> Iterator[str]:
    for node in host:
        if isinstance(node, ast.FunctionDef) and node.name == "forward":
            yield from (parameter.arg for parameter in node.args.args[1:])


def _fills(loop: ast.For, tensors: set[str]) -> bool:
    """Whether the loop assigns to a tensor at its own variable. Lists of sizes and strides are not tensors."""
    variables = _names(loop.target)
    stores = (n for n in ast.walk(loop) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    return any(_names(store.value) & tensors and _names(store.slice) & variables for store in stores)


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
