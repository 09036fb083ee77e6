"""Importing this package registers torch.ops.opwright.flash_attention."""

from . import host
from .registering import register

register(host)
