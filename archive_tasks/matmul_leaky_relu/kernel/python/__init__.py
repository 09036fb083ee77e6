"""Importing this package registers torch.ops.opwright.matmul_leaky_relu."""

from . import host
from .registering import register

register(host)
