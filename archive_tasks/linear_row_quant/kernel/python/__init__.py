"""Importing this package registers torch.ops.opwright.linear_row_quant."""

from . import host
from .registering import register

register(host)
