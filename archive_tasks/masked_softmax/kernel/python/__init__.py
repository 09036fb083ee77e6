"""Importing this package registers torch.ops.opwright.masked_softmax."""

from . import host
from .registering import register

register(host)
