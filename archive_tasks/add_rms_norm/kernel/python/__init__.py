"""Importing this package registers torch.ops.opwright.add_rms_norm."""

from . import host
from .registering import register

register(host)
