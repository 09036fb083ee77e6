"""Importing this package registers torch.ops.opwright.sparse_attention."""

from . import host
from .registering import register

register(host)
