"""Checks that the workflow makes on an author's work. They read text and typed facts, and run none of it."""

from generator.gates.design import check_design, design_requirements
from generator.gates.in_place import check_in_place
from generator.gates.reading import check_reading
from generator.gates.review import check_review, review_requirements, score
from generator.gates.spec import spec_file, with_spec
from generator.gates.work import DESIGN_FILES, Work

__all__ = [
    "DESIGN_FILES",
    "Work",
    "check_design",
    "check_in_place",
    "check_reading",
    "check_review",
    "design_requirements",
    "review_requirements",
    "score",
    "spec_file",
    "with_spec",
]
