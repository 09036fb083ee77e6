"""The judge's jobs. Each runs confined, and takes its argument and its scratch folder."""

from generator.judge.jobs.building import build, build_runtime, lower
from generator.judge.jobs.comparing import compare
from generator.judge.jobs.describing import inspect, propose_reduced, propose_unseen
from generator.judge.jobs.drawing import postprocess, reference
from generator.judge.jobs.recording import record
from generator.judge.jobs.replaying import replay

__all__ = [
    "build", "build_runtime", "compare", "inspect", "lower", "postprocess", "propose_reduced", "propose_unseen",
    "record", "reference", "replay",
]  # fmt: skip
