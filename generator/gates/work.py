"""What the gates look at: an author's files as text, and what the judge made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from generator.contract import CaseVerdict, DesignPath, Executor, Profile, Timeline, VendorBuild
from generator.emulator.kernel import Kernel

DESIGN_FILES: dict[DesignPath, str] = {"simple": "docs/DESIGN.md", "complex": "design/PERF_DESIGN.md"}
MAX_CHARACTERS = 2**20


@dataclass(frozen=True)
class Work:
    """One judged attempt."""

    files: Mapping[str, str]  # the candidate's, by their paths within it
    profile: Profile
    executor: Executor
    kernels: Sequence[Kernel]  # as lowered
    case_count: int
    verdicts: Sequence[CaseVerdict]
    unseen: Sequence[CaseVerdict]
    vendor_build: VendorBuild | None
    timelines: Mapping[str, Sequence[Timeline]]  # by case


def read_files(candidate: Path) -> dict[str, str]:
    """The Python and Markdown files of a candidate's folder."""
    paths = sorted(path for path in candidate.rglob("*") if path.suffix in (".py", ".md") and path.is_file())
    return {str(path.relative_to(candidate)): path.read_text("utf-8-sig", errors="replace") for path in paths}
