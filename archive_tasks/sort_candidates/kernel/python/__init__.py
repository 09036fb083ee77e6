"""Importing this package registers torch.ops.opwright.sort_candidates."""

from . import host
from .registering import register

register(host)
