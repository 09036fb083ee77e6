"""What a candidate's other verdicts say about one failure: which dtypes and which cases pass."""

import re
from collections.abc import Sequence

from generator.contract import CaseVerdict, Clue
from generator.judge.diagnosis.data import Findings

TENSOR = re.compile(r"\b(b?float\d+|u?int\d+|bool|complex\d+)\[")
LISTED = 8


def compare_verdicts(failed: CaseVerdict, verdicts: Sequence[CaseVerdict]) -> Findings:
    findings, judged = Findings(), [each for each in verdicts if each.status != "refused"]
    if len({_dtypes(each) for each in judged}) > 1:
        findings.note("dtypes", _by_dtype(failed, judged))
    if len(judged) > 1:
        findings.note("cases", _by_case(failed, judged))
    return findings


def _dtypes(verdict: CaseVerdict) -> str:
    return " with ".join(dict.fromkeys(TENSOR.findall(verdict.inputs)))


def _by_dtype(failed: CaseVerdict, verdicts: Sequence[CaseVerdict]) -> Clue | None:
    failing = dict.fromkeys(_dtypes(each) for each in [failed, *verdicts] if each.failure)
    if not (passing := [name for name in dict.fromkeys(map(_dtypes, verdicts)) if name not in failing]):
        return None
    text = f"Every case in {_listed(passing)} passed; those that failed are in {_listed(list(failing))}."
    narrow = "float32" in passing and all("float16" in name for name in failing)
    return Clue(
        "dtypes", text, "16-bit arithmetic, or a cast, an element size or a lane count for it." if narrow else None
    )


def _by_case(failed: CaseVerdict, verdicts: Sequence[CaseVerdict]) -> Clue:
    passing = [each for each in verdicts if not each.failure]
    if not passing:
        return Clue("cases", f"All {len(verdicts)} cases that were judged failed.")
    alike = next((each for each in passing if _dtypes(each) == _dtypes(failed)), passing[0])
    text = f"{len(passing)} of the {len(verdicts)} cases that were judged passed, such as {alike.name}"
    return Clue("cases", f"{text} ({(alike.reduced_to or alike.inputs)[:200]}).")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:LISTED]) + (" and others" if len(names) > LISTED else "")
