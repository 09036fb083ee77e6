"""The launch form."""

from pathlib import PurePath
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect
from rest_framework.exceptions import APIException, ValidationError

from knowledge_base.access import Role, needs
from webapp.api import field_errors
from webapp.runs import examples
from webapp.runs.launch import launch, refusal
from webapp.runs.serializers import MAX_MODEL_MIB, LaunchSerializer

LABELS = {"model": _("Model"), "cases": _("Cases file"), "files": _("Files"), "name": _("Name")}
CHOICES = {"target": _("Target"), "executor": _("Executor"), "author": _("Author")}
TYPED = ("name", *CHOICES, "no_knowledge", "full_size")


@needs(Role.ENGINEER)
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        example = request.GET.get("example", "")
        example = example if example in examples.EXAMPLES else examples.DEFAULT
        return _form(request, example=example, source=examples.source(example))
    try:
        submission = LaunchSerializer(data=_submitted(request))
        submission.is_valid(raise_exception=True)
        address = launch(request.user, **submission.validated_data).get_absolute_url()
    except APIException as error:
        return _refuse(request, error)
    return HttpResponseClientRedirect(address) if "HX-Request" in request.headers else redirect(address)


def _submitted(request: HttpRequest) -> dict[str, Any]:
    """The form as the REST API would have received it. Without an upload, the editor's text is the model file."""
    data: dict[str, Any] = {name: request.POST[name] for name in TYPED if request.POST.get(name, "").strip()}
    data |= {name: request.FILES[name] for name in ("model", "cases") if name in request.FILES}
    data["files"] = request.FILES.getlist("files")
    if "model" not in data:
        text = request.POST.get("source", "").replace("\r\n", "\n")  # Browsers send every line break as CRLF.
        if not text.strip():
            raise ValidationError({"model": _("Paste a model into the editor, or upload one.")})
        data["model"] = SimpleUploadedFile(_file_name(request), text.encode())
        if example := examples.name_of(text):
            data.setdefault("name", example)
    return data


def _file_name(request: HttpRequest) -> str:
    """An upload that was then edited keeps its name, which the form sends back."""
    name = PurePath(request.POST.get("file_name") or "model.py").name
    if name in ("", "..") or "\0" in name:
        raise ValidationError({"model": _("That is not a file name.")})
    return name


def _refuse(request: HttpRequest, error: APIException) -> HttpResponse:
    by_field = field_errors(error.detail) if isinstance(error, ValidationError) else {"": [str(error.detail)]}
    errors = [((LABELS | CHOICES).get(name), message) for name, messages in by_field.items() for message in messages]
    if "HX-Request" in request.headers:  # Only the messages are swapped in, so the chosen files stay chosen.
        return render(request, "runs/launch_errors.html", {"errors": errors})
    response = _form(request, source=request.POST.get("source", ""), errors=errors)
    response.status_code = error.status_code
    return response


def _form(request: HttpRequest, **context: Any) -> HttpResponse:
    fields: Any = LaunchSerializer().fields
    context |= {
        "examples": examples.EXAMPLES,
        "typed": request.POST,
        "choices": [(name, label, fields[name].choices, request.POST.get(name)) for name, label in CHOICES.items()],
        "max_bytes": settings.MAX_REQUEST_BYTES,
        "max_mib": settings.MAX_REQUEST_BYTES >> 20,
        "max_model_mib": MAX_MODEL_MIB,
        "max_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
        "refusal": refusal(request.user),
    }
    return render(request, "runs/launch.html", context)
