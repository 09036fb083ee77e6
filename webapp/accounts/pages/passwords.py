"""Signing in and changing one's password. Both check a password, so both count wrong ones."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods
from django.views.generic import FormView

from knowledge_base.access import Role, needs
from webapp.accounts.limits import Guess, too_many_guesses

_form_methods = method_decorator(require_http_methods(["GET", "HEAD", "POST"]), "dispatch")


class _Guarded(FormView):
    def account(self, form: Any) -> str:
        return self.request.user.get_username()

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.get_form()
        guess = Guess(request, self.account(form))
        if wait := guess.count():
            return self._refuse(wait)
        is_valid = form.is_valid()
        if is_valid or "old_password" in form.cleaned_data:
            guess.was_right()
        if not is_valid:
            return self.form_invalid(form)
        response = self.form_valid(form)
        Guess(request, self.account(form)).remember_browser(response)  # made anew, as the password may have changed
        return response

    def _refuse(self, wait: int) -> HttpResponse:
        """The form is shown unbound, because showing a bound one would check the password."""
        form = self.get_form_class()(**self.get_form_kwargs() | {"data": None, "files": None})
        form.cleaned_data = {}
        form.add_error(None, too_many_guesses(wait))
        return self.render_to_response(self.get_context_data(form=form), status=429, headers={"Retry-After": wait})


@needs(Role.ANONYMOUS)
@_form_methods
class SignIn(_Guarded, LoginView):
    redirect_authenticated_user = True

    def account(self, form: Any) -> str:
        """The name as the form will read it, so that another spelling gets no fresh allowance."""
        try:
            return form.fields["username"].clean(form["username"].data)
        except ValidationError:
            return ""


@needs(Role.READER)
@_form_methods
class ChangePassword(_Guarded, PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("accounts:password")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, _("Your password is changed, and your other browsers are signed out."))
        return super().form_valid(form)
