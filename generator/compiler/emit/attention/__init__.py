"""Attention in one kernel: both products on the Cube, and an online softmax in its two Vector cores."""

from generator.compiler.emit.attention.kernel import plan_attention

__all__ = ["plan_attention"]
