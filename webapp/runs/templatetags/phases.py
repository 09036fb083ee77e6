"""How the run pages name and sum up a phase."""

from django import template
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import get_language

from generator.contract import PhaseRecord
from generator.workflow import State
from webapp.runs import summaries

register = template.Library()

_LONGEST_SUMMARY = 240


@register.filter
def phase_name(number: int) -> str:
    return str(summaries.NAMES[number])


@register.filter
def phase_summary(record: PhaseRecord | None, state: State) -> str:
    """In English the stored sentence is the fuller one. In any language, it is the last line of the phase's log."""
    if not record:
        return ""
    if get_language() != "en" and (translated := summaries.summary(record, state)):
        return translated
    return format_html('<span lang="en">{}</span>', Truncator(record.summary).chars(_LONGEST_SUMMARY))
