"""Importing this package registers torch.ops.opwright.skip_concat."""

from . import host
from .registering import register

register(host)
