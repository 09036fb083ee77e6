"""Sentences that the phases, the documents and the terminal share."""

from generator.contract import CaseCounts, CaseTiming, CaseVerdict, Failure, Result, Side, Timing, VendorBuild

CLASSES = {"A": "code", "B": "environment", "C": "repeated", "D": "precision"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cases_passed(cases: CaseCounts, noun: str = "case") -> str:
    reduced = f" ({cases.reduced} at reduced size)" if cases.reduced else ""
    return f"{cases.passed} of {plural(cases.total, noun)}{reduced}"


def executor(result: Result) -> str:
    return f"an NPU ({result.soc})" if result.executed_on == "npu" else "the emulator"


def speed(timing: Timing) -> str:
    roofline = f"{timing.roofline_ratio:.2f} times the roofline"
    if timing.method == "model":
        mean = f"geometric mean, {'at full size' if timing.full_size else 'with reduced sizes'}"
        return f"Estimated, not measured: {timing.geomean_us:,.1f} µs a call ({mean}), {roofline}."
    pytorch = f"{timing.speedup:.2f} times as fast as PyTorch" if timing.speedup else "with no time for PyTorch"
    return f"Measured on the device: {timing.geomean_us:,.1f} µs a call (geometric mean), {pytorch}, {roofline}."


def pipes(timing: CaseTiming) -> str:
    """The busiest first."""
    ordered = sorted(timing.shares.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{name} {share:.0%}" for name, share in ordered if share >= 0.005)


def sizes(verdict: CaseVerdict) -> str:
    """Of a reduced case: what was done at its full size. Its numbers were only checked at the reduced one."""
    if verdict.failure and verdict.failure.at_full_size:
        return "Its numbers are right at the reduced size, and it fails at full size."
    return verdict.walk.note if verdict.walk else "Not walked at full size."


def finding_facts(failure: Failure) -> list[tuple[str, str]]:
    """Each label with its value, which may quote submitted text."""
    if not (finding := failure.finding):
        return []
    facts = [
        ("Hazard", (finding.hazard or "").replace("_", " ")),
        ("Buffer", " in ".join(dict.fromkeys(filter(None, [finding.buffer, finding.memory])))),
        *(((side.access or "instruction").capitalize(), _side(side)) for side in finding.sides),
        ("Likely fix", finding.fix or ""),
    ]
    return [(label, value) for label, value in facts if value]


def _side(side: Side) -> str:
    where = filter(None, [side.core, side.pipe and f"pipe {side.pipe}", side.line and f"line {side.line}"])
    return ", ".join(map(str, where)) + (f": {side.code}" if side.code else "")


def no_time(verdicts: list[CaseVerdict]) -> str:
    reason = next((verdict.timing_error for verdict in verdicts if verdict.timing_error), "")
    return f"No case gave a time. {reason}".strip()


def vendor_build(build: VendorBuild | None) -> str:
    build = build or VendorBuild("untried")
    return {
        "built": f"Built with the vendor's compiler, {build.compiler}.",
        "failed": f"Refused by the vendor's compiler, {build.compiler}.",
        "absent": "Not built with the vendor's compiler: CANN is not installed.",
        "broken": "Not built with the vendor's compiler: CANN is installed but does not work; see `opwright doctor`.",
        "untried": "Not built with the vendor's compiler: the run did not get that far.",
    }[build.status]


def provenance(result: Result) -> str:
    judged = (
        f"Judged on {executor(result)}; ../verdicts.json has the verdicts." if result.executed_on else "Not judged."
    )
    return f"{judged} {vendor_build(result.vendor_build)}{'' if result.soc else ' Not run on an NPU.'}"


def failure_label(failure: Failure) -> str:
    return f"class {failure.failure_class} ({CLASSES[failure.failure_class]}), {failure.kind.replace('_', ' ')}"


def walks(verdicts: list[CaseVerdict]) -> str:
    """How far the reduced cases that passed were followed at full size, or nothing if there are none."""
    extents = [each.walk.extent for each in verdicts if each.walk]
    names = {"whole": "walked", "partial": "partly walked", "none": "not walked"}
    counted = ", ".join(f"{extents.count(extent)} {name}" for extent, name in names.items() if extent in extents)
    return counted and f"Reduced cases at full size, without data: {counted}."


def verdict(result: Result) -> str:
    """How a finished run went, with no submitted text in it."""
    if result.failure:
        opening = "Failed" if result.status == "failed" else "Could not finish, through no fault found in the task"
        where = f" on {executor(result)}" if result.soc and result.status == "failed" else ""
        where += " at full size" if result.failure.at_full_size else ""
        return f"{opening}{where}: {failure_label(result.failure)}."
    if result.status == "cancelled":
        return "Cancelled."
    unseen = f" and {plural(result.unseen_sizes.passed, 'unseen size')}" if result.unseen_sizes.passed else ""
    caveat = " It has not run on an NPU." if result.executed_on == "emulator" else ""
    return f"Passed on {executor(result)}: {cases_passed(result.cases)}{unseen}.{caveat}"
