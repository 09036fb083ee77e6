"""Design completeness."""

from collections.abc import Mapping

from generator.contract import Gate, Profile
from generator.gates.work import DESIGN_FILES


def design_requirements(profile: Profile) -> list[str]:
    """What a design must contain, a sentence each, for a prompt or a brief."""
    return [f"The design is the Markdown file {DESIGN_FILES[profile.path]}."]


def check_design(files: Mapping[str, str], profile: Profile, required: bool = True) -> Gate:
    """Without `required`, an author who sent no design is not held to one."""
    return Gate("design", "not_checked", "The design was not checked.")
