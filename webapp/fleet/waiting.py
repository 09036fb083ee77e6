"""Says in words why a run is not making progress."""

from collections.abc import Iterable

from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from webapp.fleet.models import Lease, Offer
from webapp.runs import queue
from webapp.runs.models import BUSY, Run
from webapp.runs.terms import TERMS


def waiting_for(runs: Iterable[Run]) -> dict[int, str]:
    """A sentence, by run id, for each of these runs that waits for a worker. It takes at most three queries."""
    unfinished = [run for run in runs if run.status in BUSY]
    if not unfinished:
        return {}
    leases = Lease.objects.filter(ended=None).annotate(alive=Q(worker__expires__gt=Now()))
    held = list(leases.values_list("run_id", "device", "alive"))
    orphans = {run_id for run_id, _device, alive in held if not alive}
    silent = _("Its worker has stopped answering. The next matching worker goes on from the last finished phase.")
    reasons = {run.pk: silent for run in unfinished if run.pk in orphans}
    if queued := [run for run in unfinished if run.status == "queued"]:
        offers = list(Offer.objects.filter(worker__expires__gt=Now()).select_related("worker"))
        ahead, busy = _places(), {device for _run, device, _alive in held}
        reasons |= {run.pk: _reason(run, offers, busy, ahead.get(run.pk, 0)) for run in queued}
    return reasons


def _places() -> dict[int, int]:
    """How many queued runs are before each in the line for its kind of device."""
    lines: dict[tuple[str, str], list[int]] = {}
    for run_id, executor, target in queue.queued().values_list("id", "executor", "target"):
        lines.setdefault((executor, target), []).append(run_id)
    return {run_id: place for line in lines.values() for place, run_id in enumerate(line)}


def _reason(run: Run, offers: list[Offer], busy: set[str], ahead: int) -> str:
    offers = [offer for offer in offers if offer.worker.serves(run.pk)]
    matching = [offer for offer in offers if (offer.executor, offer.target) == (run.executor, run.target)]
    if matching and run.author == "llm" and not (matching := [each for each in matching if each.worker.has_endpoint]):
        return _("Waiting for a worker that has a language model: none that is online has OPWRIGHT_LLM_MODEL set.")
    devices = {offer.device for offer in matching if offer.worker.reaches_web}
    kind = {"executor": TERMS.get(run.executor, run.executor), "target": run.target}
    if not offers:
        return _("Waiting for a worker: none is online. “opwright worker” starts one.")
    if not matching:
        return _("Waiting for a device: no worker that is online offers %(executor)s for %(target)s.") % kind
    if not devices:
        return _("Waiting for a worker: those that match cannot reach this server. Check their OPWRIGHT_WEB_URL.")
    if ahead < len(devices - busy):
        return _("Waiting for a worker to start it. A matching device is free.")
    if not ahead:
        return _("Waiting for %(executor)s for %(target)s: every such device is busy. This run is next.") % kind
    return ngettext(
        "Waiting for %(executor)s for %(target)s: every such device is busy, and %(count)d run is ahead.",
        "Waiting for %(executor)s for %(target)s: every such device is busy, and %(count)d runs are ahead.",
        ahead,
    ) % (kind | {"count": ahead})
