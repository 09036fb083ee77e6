"""Importing this package registers torch.ops.opwright.logit_softcap."""

from . import host
from .registering import register

register(host)
