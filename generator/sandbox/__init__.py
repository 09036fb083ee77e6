"""Runs untrusted code as confined jobs: files in, files and one JSON result out. docs/security.md has the model."""

from generator.sandbox.confine import confinement_problem
from generator.sandbox.containers.sandbox import ContainerSandbox
from generator.sandbox.containers.settings import ContainerSettings
from generator.sandbox.files import open_file, read_bytes, read_text, remove_tree
from generator.sandbox.job import GIB, CancelledError, Job, Sandbox
from generator.sandbox.local import LandlockSandbox

__all__ = [
    "GIB",
    "CancelledError",
    "ContainerSandbox",
    "ContainerSettings",
    "Job",
    "LandlockSandbox",
    "Sandbox",
    "confinement_problem",
    "open_file",
    "read_bytes",
    "read_text",
    "remove_tree",
]
