"""The review panel's one form, whose buttons comment, accept, reject or reopen."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from rest_framework.exceptions import APIException

from knowledge_base.access import Role, needs
from webapp.reviews import reviewing
from webapp.reviews.panel import review_panel
from webapp.reviews.serializers import CommentSerializer, DecisionSerializer
from webapp.runs import files
from webapp.runs.filtering import all_runs
from webapp.runs.models import Run
from webapp.runs.pages import forms


@needs(Role.ENGINEER)
@require_POST
def review(request: HttpRequest, run_id: int) -> HttpResponse:
    run, is_htmx = get_object_or_404(Run, pk=run_id), "HX-Request" in request.headers
    try:
        _apply(request, run)
    except APIException as error:
        context = _panel(run_id) | {"errors": forms.labelled(error), "typed": request.POST}
        if is_htmx:
            return render(request, "reviews/answer.html", context)
        return render(request, "reviews/refused.html", context, status=error.status_code)
    if is_htmx:
        return render(request, "reviews/answer.html", _panel(run_id))
    return redirect(run.get_absolute_url() + "#review")


def _panel(run_id: int) -> dict[str, Any]:
    """Read afresh, so that a reviewer who was too late sees the decision that came first."""
    run = all_runs().get(pk=run_id)
    return review_panel(run, files.viewable_files(run))


def _apply(request: HttpRequest, run: Run) -> None:
    text = forms.typed_text(request, "text")
    if outcome := request.POST.get("outcome"):
        decision = {"outcome": outcome, "reason": text, "revision": request.POST.get("revision", 0)}
        decision["attempts"] = request.POST.get("attempts", 1)
        reviewing.decide(run, request.user, **DecisionSerializer.checked(decision))
    else:
        comment = {"text": text, "file": request.POST.get("file", ""), "line": request.POST.get("line") or None}
        reviewing.comment(run, request.user, **CommentSerializer.checked(comment))
