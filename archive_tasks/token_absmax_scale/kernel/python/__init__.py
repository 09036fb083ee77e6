"""Importing this package registers torch.ops.opwright.token_absmax_scale."""

from . import host
from .registering import register

register(host)
