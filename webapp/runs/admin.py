"""Django admin for the records of runs, which are only read there."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from knowledge_base.admin import RecordAdmin
from webapp.runs.models import Run


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ["id", "name", "status", "owner", "created", "seconds"]
    list_display_links = ["id", "name"]
    list_filter = ["status"]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__username"]
    # The times of its kernels are left to the result, which says whether they are estimates.
    fields = ["name", "status", "owner", "created", "started", "seconds", "request_json", "result_json"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A run also has a folder, perhaps a worker, and cards that cite it."""
        return False
