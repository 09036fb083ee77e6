"""Importing this package registers torch.ops.opwright.grouped_query_attention."""

from . import host
from .registering import register

register(host)
