"""From an exported ATen graph to the loop IR. Importing the rule modules registers their operators."""

from generator.compiler.lowering import contractions, elementwise, indexing, reductions, views
from generator.compiler.lowering.builder import RULES
from generator.compiler.lowering.graph import lower

__all__ = ["RULES", "contractions", "elementwise", "indexing", "lower", "reductions", "views"]
