"""Importing this package registers torch.ops.opwright.quantised_matmul."""

from . import host
from .registering import register

register(host)
