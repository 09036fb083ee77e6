"""Required reading before code, decided by what the workflow handed over and never by what an author says it read."""

from collections.abc import Collection, Sequence

from generator.contract import Gate


def check_reading(required: Sequence[str], handed: Collection[str] | None) -> Gate:
    """Both are card ids. `handed` is what reached the author before its code came, or None if nobody can know."""
    required = list(dict.fromkeys(required))
    if not required:
        return Gate("reading", "not_applicable", "No card or guide was routed to this run.")
    if handed is None:
        return Gate("reading", "not_checked", "The code was written elsewhere, so what its author read is not known.")
    missing = [card for card in required if card not in handed]
    summary = f"{len(required) - len(missing)} of {len(required)} required cards reached the author before its code."
    problems = [f"Read the card {card} before sending code." for card in missing]
    return Gate("reading", "failed" if missing else "passed", summary, problems)
