"""The launch form."""

from functools import partial
from pathlib import PurePath
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import ValidationError

from knowledge_base.access import Role, needs
from webapp.runs import examples
from webapp.runs.launch import launch
from webapp.runs.pages import forms
from webapp.runs.serializers import LaunchSerializer, text_file


@needs(Role.ENGINEER)
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        example = request.GET.get("example", "")
        example = example if example in examples.EXAMPLES else examples.DEFAULT
        return _form(request, example=example, source=examples.source(example))
    form = partial(_form, request, source=request.POST.get("source", ""))
    return forms.submit(request, lambda: launch(request.user, **LaunchSerializer.checked(_submitted(request))), form)


def uploads(request: HttpRequest) -> dict[str, Any]:
    single = {name: request.FILES[name] for name in ("model", "cases") if name in request.FILES}
    return {**single, "files": request.FILES.getlist("files")}


def typed_model(request: HttpRequest) -> str:
    if not (text := forms.typed_text(request, "source")).strip():
        raise ValidationError({"model": _("Paste a model into the editor, or upload one.")})
    return text


def _submitted(request: HttpRequest) -> dict[str, Any]:
    """The form as the REST API would have received it. Without an upload, the editor's text is the model file."""
    data = forms.typed_options(request) | uploads(request)
    if "model" not in data:
        text = typed_model(request)
        # An upload that was then edited keeps its name, which the form sends back.
        data["model"] = text_file("model", PurePath(request.POST.get("file_name") or "model.py").name, text)
        if example := examples.name_of(text):
            data.setdefault("name", example)
    return data


def _form(request: HttpRequest, **context: Any) -> HttpResponse:
    context |= forms.form_context(request, request.POST) | {"examples": examples.EXAMPLES}
    return render(request, "runs/launch.html", context)
