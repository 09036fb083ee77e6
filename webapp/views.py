"""The views that belong to no app."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


@login_not_required
def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """Django admin sends here whoever may not enter it. There is one sign-in page, and it is not the admin's."""
    if not request.user.is_authenticated:
        return redirect_to_login(request.GET.get("next", "/admin/"))
    if not request.user.is_staff:
        raise PermissionDenied(_("Only administrators can open this. Ask one to give you staff status."))
    return redirect("admin:index")
