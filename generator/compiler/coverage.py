"""Writes docs/operators.md from the rules: python -m generator.compiler.coverage > docs/operators.md"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from generator.compiler.lowering import RULES

_PAGE = """# Operators

The compiler has a rule for each of these {count} ATen operators. It also takes their in-place forms, and any
operator that PyTorch decomposes into them, such as `F.normalize`.
It refuses anything else, naming the operator and the line.
[The compiler](compiler.md) describes dtypes, variants and limits; [Benchmarks](benchmarks.md) has the coverage.

| Kind | Operators |
|---|---|
{rows}

This page is generated: `python -m generator.compiler.coverage > docs/operators.md`.
"""


def _module(rule: Any) -> str:
    return _module(rule.func) if isinstance(rule, partial) else str(rule.__module__).rpartition(".")[2]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.strip("_"), name)))


def page() -> str:
    groups = defaultdict(list)
    for name, rule in RULES.items():
        groups[_module(rule)].append(name)
    rows = (f"| {module.replace('_', ' ')} | {_listed(names)} |" for module, names in sorted(groups.items()))
    return _PAGE.format(count=len(RULES), rows="\n".join(rows))


if __name__ == "__main__":
    print(page(), end="")
