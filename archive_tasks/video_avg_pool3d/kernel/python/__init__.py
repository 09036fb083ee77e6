"""Importing this package registers torch.ops.opwright.video_avg_pool3d."""

from . import host
from .registering import register

register(host)
