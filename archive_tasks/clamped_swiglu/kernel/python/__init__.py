"""Importing this package registers torch.ops.opwright.clamped_swiglu."""

from . import host
from .registering import register

register(host)
