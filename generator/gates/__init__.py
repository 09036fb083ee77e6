"""Checks that the workflow makes on an author's work. They read text and typed facts, and run none of it."""

from generator.gates.design import check_design, design_requirements
from generator.gates.in_place import check_in_place
from generator.gates.reading import check_reading
from generator.gates.work import DESIGN_FILES, read_files

__all__ = ["DESIGN_FILES", "check_design", "check_in_place", "check_reading", "design_requirements", "read_files"]
