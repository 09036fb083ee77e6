"""How a call is timed on a device. The documents quote these, so they are kept apart from torch."""

WARMUP, REPEATS = 3, 5
