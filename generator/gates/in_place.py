"""In-place ordering."""

from collections.abc import Mapping, Sequence

from generator.contract import CaseVerdict, Gate, Profile


def check_in_place(files: Mapping[str, str], profile: Profile, verdicts: Sequence[CaseVerdict] = ()) -> Gate:
    return Gate("in_place", "not_checked", "The order of loads and stores was not checked.")
