"""Finds attention in the loop IR by its structure: a product, a softmax along its columns, and a second product."""

from generator.compiler.attention.finding import fuse_attention
from generator.compiler.attention.routine import PRODUCT, Attention

__all__ = ["PRODUCT", "Attention", "fuse_attention"]
