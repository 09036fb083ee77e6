"""Django admin for the records of use. They can be read and deleted, and only Opwright writes them."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from knowledge_base.curation import tally
from knowledge_base.models import CardUse, Feedback, MissedQuery


class RecordAdmin(admin.ModelAdmin):
    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return "\0" not in value and super().lookup_allowed(lookup, value, request)  # Postgres takes no NUL.

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class _UsageAdmin(RecordAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        tally.collect()
        return super().changelist_view(request, extra_context)


@admin.register(MissedQuery)
class MissedQueryAdmin(_UsageAdmin):
    list_display = ["text", "count", "last_asked", "dismissed"]
    list_filter = ["dismissed"]
    search_fields = ["text"]


@admin.register(CardUse)
class CardUseAdmin(_UsageAdmin):
    list_display = ["card_id", "via", "count", "last_used"]
    list_filter = ["via"]
    search_fields = ["card_id"]


@admin.register(Feedback)
class FeedbackAdmin(_UsageAdmin):
    list_display = ["card_id", "helped", "note", "reporter", "reported"]
    list_filter = ["helped"]
    search_fields = ["card_id", "note", "reporter"]
