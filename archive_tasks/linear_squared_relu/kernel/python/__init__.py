"""Importing this package registers torch.ops.opwright.linear_squared_relu."""

from . import host
from .registering import register

register(host)
