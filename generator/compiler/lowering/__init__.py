"""From an exported ATen graph to the loop IR. Importing the rule modules registers their operators."""

import importlib
import pkgutil

from generator.compiler.lowering.builder import RULES
from generator.compiler.lowering.graph import lower

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["RULES", "lower"]
