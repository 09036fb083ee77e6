"""Gathers a task's brief, once for a run. A language model and an outside author get the same one."""

from pathlib import Path

from generator.contract import Brief
from generator.workflow.folder import RunFolder


def read_brief(folder: Path) -> Brief | None:
    """None until the run's design phase has begun, and for a run of the compiler."""
    try:
        return RunFolder(folder).load("brief", Brief)
    except FileNotFoundError:
        return None
