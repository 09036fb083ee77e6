"""How the run pages write numbers and places."""

from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince
from django.utils.translation import gettext as _
from msgspec.structs import asdict

from generator.contract import Budgets, Failure
from webapp.reviews.models import STATES, state_of
from webapp.runs import finding, source
from webapp.runs.models import STATUSES, Run
from webapp.runs.terms import TERMS
from webapp.runs.wording import CHECKS, DECLINED, DIMENSIONS, FAILURES, GATES, STAGES, STOPS, WALK_GAPS

register = template.Library()
register.filter(source.file_link)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


@register.filter
def microseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 1000 else 0}f} µs"


@register.filter
def scientific(value: float) -> str:
    return f"{value:.1e}" if value else "0"


@register.filter
def over(value: float, base: float) -> str:
    return f"{value / base:,.2f}×" if base else ""


@register.filter
def percentage(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


@register.filter
def ago(moment: datetime) -> str:
    if (timezone.now() - moment).total_seconds() < 60:
        return _("just now")
    return _("%s ago") % timesince(moment, depth=1)


@register.filter
def words(identifier: str) -> str:
    return str(TERMS.get(identifier, identifier))


@register.filter
def explained(kind: str, author: str = "compiler") -> str:
    return str(DECLINED if kind == "unsupported" and author != "compiler" else FAILURES.get(kind, ""))


@register.filter
def stages(budgets: Budgets, author: str) -> list[tuple[str, int]]:
    """Only a language model is sent back to its design, or to the review."""
    return [pair for pair in asdict(budgets).items() if author == "llm" or pair[0] not in ("design", "review")]


for _name, _wording in {
    "stage_name": STAGES, "stop_reason": STOPS, "gate_name": GATES, "dimension_name": DIMENSIONS, "checked_for": CHECKS,
}.items():  # fmt: skip
    register.filter(_name, lambda key, wording=_wording: str(wording.get(key, key)))


@register.filter
def walk_gap(gap: str) -> str:
    return str(WALK_GAPS[gap])


@register.filter
def status_label(status: str) -> str:
    return str(STATUSES.get(status, status))


@register.simple_tag
def review_badge(run: Run) -> str:
    state = state_of(run)
    return format_html('<span class="badge review-{}">{}</span>', state, STATES[state]) if state else ""


@register.filter
def showing(pane: source.Pane, name: str) -> str:
    return pane.address_showing(name)


@register.simple_tag(takes_context=True)
def place(context: Any, place: str) -> SafeString:
    page = context.get("code_page", "")  # the page that shows the code, if it is not this one
    if link := source.place_link(place, context["files"]):
        return format_html('<a class="mono" data-place="{2}" href="{0}{1}">{2}</a>', page, link, place)
    return format_html("<code>{}</code>", place)


@register.simple_tag(takes_context=True)
def kernel_finding(context: Any, failure: Failure) -> finding.Shown | None:
    return finding.shown(failure, context["files"])
