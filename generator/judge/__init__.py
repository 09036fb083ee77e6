"""One judge for every author. Only `generator.judge.jobs` imports torch; docs/judge.md says what is checked."""

from generator.judge.data import CaseInfo, Inspection
from generator.judge.selection import Selection, select_cases
from generator.judge.session import Judge, check_environment, inspect

__all__ = ["CaseInfo", "Inspection", "Judge", "Selection", "check_environment", "inspect", "select_cases"]
