"""Importing this package registers torch.ops.opwright.expert_weights_gather."""

from . import host
from .registering import register

register(host)
