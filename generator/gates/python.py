"""Looks at submitted Python through its syntax tree, without recursion."""

import ast
import warnings
from collections.abc import Iterable

MAX_BRACES = 2000  # Python 3.11 takes quadratic time over the fields of an f-string
_ACTIONS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For, ast.While, ast.If, ast.With, ast.FunctionDef)


def parse(text: str) -> ast.Module | SyntaxError:
    if text.count("{") > MAX_BRACES:
        return SyntaxError(f"it has more than the limit of {MAX_BRACES:,} braces")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("it is nested too deeply, or is not text")


def acts(node: ast.AST) -> bool:
    """Whether this is a statement that does something, unlike a string, a name or `pass`."""
    return isinstance(node, _ACTIONS) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))


def name_of(node: ast.AST) -> str:
    """The last word of `T.copy` or of `x`, and nothing for any other node."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def calls(nodes: Iterable[ast.AST]) -> set[str]:
    return {name_of(node.func) for node in nodes if isinstance(node, ast.Call)}
