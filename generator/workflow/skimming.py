"""What a model.py seems to compute, from its text alone, for a task that cannot be run here. Nothing is executed."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from generator import traits
from generator.contract import Profile
from generator.workflow.needs import MAX_SOURCE_BYTES

MAX_DESCRIPTION = 300
_SYMBOLS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow", ast.MatMult: "mm"}
# Python's names for ATen operators, without case or underscores, where the two differ by more than that.
_SPELLINGS = {
    **dict.fromkeys(("matmul", "linear", "einsum", *traits.MATRIX_PRODUCTS), "mm"),
    **dict.fromkeys((f"conv{kind}{rank}d" for kind in ("", "transpose") for rank in "123"), "convolution"),
    **dict.fromkeys((f"batchnorm{rank}d" for rank in "123"), "batch_norm"),
    "fusedrmsnorm": "rms_norm", "safesoftmax": "softmax", "swiglu": "silu", "geglu": "gelu", "square": "pow",
    "clip": "clamp", "concat": "cat", "constantpadnd": "pad", "takealongdim": "gather",
}  # fmt: skip
# PyTorch tags most of these, but asking it would take importing it.
_BY_KIND = {
    "pointwise": """abs add clamp cos div elu erf exp expm1 hardsigmoid hardtanh leaky_relu log log1p logical_and
        logical_not logical_or maximum minimum mish mul neg pow reciprocal relu round rsqrt sigmoid silu sin softplus
        sqrt sub tanh where""",
    "reduction": "all amax amin any argmax argmin logsumexp max mean min norm prod std sum var var_mean",
    "rearrangement": "pad",
    "norm": "batch_norm group_norm layer_norm rms_norm",
    "other": """adaptive_avg_pool2d avg_pool1d avg_pool2d avg_pool3d cumprod cumsum interpolate max_pool1d max_pool2d
        max_pool3d scaled_dot_product_attention sort topk""",
}
_KINDS = {name: kind for kind, names in traits.NAMED.items() for name in names if name not in traits.NORMS} | {
    name: kind for kind, names in _BY_KIND.items() for name in names.split()
}
_NAMES = {name.replace("_", ""): name for name in _KINDS} | _SPELLINGS
_LIST_METHODS = ("index", "copy")


class Skimmed(NamedTuple):
    profile: Profile
    description: str  # the first paragraph of the model's docstring


def operator_key(name: str) -> str:
    """One name for the ways of writing an operator: `nn.Linear`, `matmul` and `addmm` all give "mm"."""
    return _NAMES.get(name.replace("_", "").lower(), name.lower())


def skim(source: bytes, dtypes: Iterable[str] = ()) -> Skimmed:
    """A file that does not parse computes nothing that we know of."""
    module = _parsed(source)
    defined = {node.name: node for node in module.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    nodes = list(_reachable(defined))
    operators = list(dict.fromkeys(name for node in nodes for name in _operators(node)))
    if any(name.startswith("npu_") for name in operators):  # the arithmetic around such a call is on its sizes
        operators = [name for name in operators if name not in _SYMBOLS.values() or name == "mm"]
    docstring = ("Model" in defined and ast.get_docstring(defined["Model"])) or ast.get_docstring(module) or ""
    printable = "".join(filter(str.isprintable, " ".join(docstring.partition("\n\n")[0].split())))
    return Skimmed(traits.profile(_traits(operators), operators, set(dtypes)), printable[:MAX_DESCRIPTION])


def _parsed(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source if len(source) <= MAX_SOURCE_BYTES else b"")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _reachable(defined: dict[str, ast.ClassDef | ast.FunctionDef]) -> Iterator[ast.AST]:
    """Model, and the file's classes and functions that it names. That leaves out the making of its inputs."""
    unread, pending = dict(defined), ["Model"]
    while pending:
        if definition := unread.pop(pending.pop(), None):
            for node in _computing(definition):
                pending += [node.id] if isinstance(node, ast.Name) else []
                yield node


def _computing(definition: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, less those that work out a size, an index, a condition or a message."""
    pending = [definition]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("int", "len", "range"):
            continue
        yield node
        skipped = [getattr(node, field, None) for field in ("slice", "test", "exc", "msg", "iter")]
        pending += reversed([child for child in ast.iter_child_nodes(node) if child not in skipped])


def _operators(node: ast.AST) -> list[str]:
    match node:
        case ast.BinOp(op=symbol) | ast.AugAssign(op=symbol) if type(symbol) in _SYMBOLS:
            return [_SYMBOLS[type(symbol)]]
        case ast.Call(func=ast.Attribute(attr=name)) if name.startswith("npu_"):
            return [name.rstrip("_").lower()[:80], *_within(name)]
        case ast.Call(func=ast.Attribute(value=ast.Name(id="math" | "np"))):
            return []
        case ast.Call(func=ast.Attribute(attr=name)) if name not in _LIST_METHODS and operator_key(name) in _KINDS:
            return [operator_key(name)]
    return []


def _within(vendor_operator: str) -> list[str]:
    """The ATen operators that a fused one is named after: `npu_add_rms_norm` has add and rms_norm."""
    words, found = re.findall("[a-z0-9]+", vendor_operator.lower()), []
    while words:
        length = next((n for n in (3, 2, 1) if "".join(words[:n]) in _NAMES), 0)
        found += [_NAMES["".join(words[:length])]] if length else []
        del words[: length or 1]
    return found


def _traits(operators: list[str]) -> set[str]:
    explained = [name for name in operators if name.startswith("npu_") and {*_within(name)} & {*operators}]
    found = {_KINDS.get(name, "other") for name in operators if name not in explained}
    if "reduction" in found and {"rsqrt", "sqrt"} & {*operators}:
        found.add("norm")
    if "reduction" in found and {"exp", "div"} <= {*operators}:
        found.add("softmax")
    return found | ({"chain"} if len(operators) > 1 else set())
