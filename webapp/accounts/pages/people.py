"""The page on which an admin adds people, sets their roles and passwords, and deactivates them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, ValidationError
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from knowledge_base.access import ROLES, Role, given_role, needs
from webapp.accounts import users

_PAGE_SIZE = 50
_CHOICES = [(key, role.label) for key, role in ROLES.items()]


class PersonForm(forms.Form):
    name = forms.CharField(label=_("User name"), max_length=150)
    role = forms.TypedChoiceField(label=_("Role"), choices=_CHOICES, coerce=ROLES.__getitem__)


@needs(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    form = PersonForm(request.POST or None)
    if form.is_valid():
        try:
            return _with_new_password(request, users.create_user(**form.cleaned_data))
        except ValidationError as error:
            form.add_error("name", ValidationError(error.messages))
    return _show(request, form)


@needs(Role.ADMIN)
@never_cache
@require_POST
def change(request: HttpRequest, user_id: int) -> HttpResponse:
    person, action = get_object_or_404(User, pk=user_id), request.POST.get("action")
    if action == "password" and person != request.user:
        return _with_new_password(request, person)
    try:
        messages.success(request, _apply(person, action, ROLES.get(request.POST.get("role", ""))))
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    if person == request.user and given_role(person) < Role.ADMIN:
        return redirect("runs:list")
    return redirect(reverse("accounts:people", query=request.GET))


def _apply(person: User, action: str | None, role: Role | None) -> str:
    if action == "role" and role:
        users.set_role(person, role)
        return _("The role of %(name)s is now %(role)s.") % {"name": person, "role": role.label}
    if action == "deactivate":
        users.set_active(person, False)
        return _("%s is deactivated, and their tokens are revoked.") % person
    if action == "activate":
        users.set_active(person, True)
        return _("%s is active again.") % person
    raise BadRequest


def _with_new_password(request: HttpRequest, person: User) -> HttpResponse:
    return _show(request, PersonForm(), person=person, secret=users.reset_password(person))


def _show(request: HttpRequest, form: PersonForm, **context: Any) -> HttpResponse:
    people = User.objects.prefetch_related("groups").order_by("-is_active", Lower("username"))
    page = Paginator(people, _PAGE_SIZE).get_page(request.GET.get("page"))
    context |= {"form": form, "page": page, "rows": [(each, given_role(each).key) for each in page], "roles": _CHOICES}
    return render(request, "accounts/people.html", context, status=400 if form.errors else 200)
