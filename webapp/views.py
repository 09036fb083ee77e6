"""The views that belong to no app."""

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """In place of Django admin's sign-in page, to which it sends users who are signed in but may not enter."""
    if not request.user.is_staff:
        raise PermissionDenied(_("Only administrators can open this. Ask one to give you staff status."))
    return redirect("admin:index")
