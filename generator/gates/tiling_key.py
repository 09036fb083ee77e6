"""Finds a dtype in a design's tiling key. Kernels are built once for each dtype, so such a key only multiplies them."""

import ast
import re
from collections.abc import Iterator

from generator.gates import python
from generator.gates.listings import Listing

_DTYPE = re.compile(r"d_?type|data_?type|(?<![a-z])(?:b?float|fp|bf)(?:16|32)|is_?(?:half|fp16|bf16)", re.IGNORECASE)
_KEY = re.compile(r"tiling_?key", re.IGNORECASE)
_SETS_KEY = re.compile(r"tiling_?key_? *+(?:[|+]?=(?!=)|\()|TILING_KEY_IS", re.IGNORECASE)
_KEY_MACRO = re.compile(r"ASCENDC_TPL_[A-Z_]{1,30}\s*+\(\s*+(\w*+)")


def dtype_keys(listing: Listing) -> Iterator[int]:
    """The lines of the design on which one is."""
    offsets = _in_cpp(listing.code) if listing.is_cpp else _in_python(listing.nodes)
    return (listing.line + offset for offset in offsets)


def _in_cpp(code: str) -> Iterator[int]:
    line = 1
    for statement in code.split(";"):
        macros = (found for found in _KEY_MACRO.finditer(statement) if _is_dtype_field(found))
        sets_key = _SETS_KEY.search(statement)
        if found := next(macros, None) or (sets_key if _DTYPE.search(statement) else None):
            yield line + statement.count("\n", 0, found.start())
        line += statement.count("\n")


def _is_dtype_field(macro: re.Match[str]) -> bool:
    """The first argument of ARGS_DECL is the operator's name, which may be anything."""
    return "ARGS_" not in macro[0].partition("(")[0] and bool(_DTYPE.search(macro[0]))


def _in_python(nodes: list[ast.AST]) -> Iterator[int]:
    for node in nodes:
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() if _sets_key(node) and _has_dtype(node):
                yield node.lineno
            case ast.If(test=test, body=body) if any(map(_sets_key, body)) and _has_dtype(test):
                yield node.lineno
            case ast.FunctionDef(name=name, args=arguments) if _KEY.search(name) and _has_dtype(arguments):
                yield node.lineno


def _sets_key(node: ast.AST) -> bool:
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return bool(_KEY.search(python.name_of(node.target)))
    return isinstance(node, ast.Assign) and any(_KEY.search(python.name_of(target)) for target in node.targets)


def _has_dtype(root: ast.AST) -> bool:
    words = (word for node in ast.walk(root) for _, word in ast.iter_fields(node) if isinstance(word, str))
    return any(map(_DTYPE.search, words))
