"""What a launch and a list accept. The pages and the REST API share these checks."""

import os
from collections import Counter
from typing import Any, get_args

from django.core.files import File
from django.db.models import F, QuerySet
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from generator import contract
from generator.workflow.needs import MAX_SOURCE_BYTES
from webapp.runs.models import MAX_NAME, STATUSES, Run

MAX_FILE_NAME_BYTES = 200
MAX_MODEL_MIB = MAX_SOURCE_BYTES >> 20
SORTS = {
    "id": "id",
    "name": "name",
    "status": "status",
    "time": "geomean_us",
    "roofline": "roofline_ratio",
    "took": "seconds",
}


def _one_of(literal: Any) -> serializers.ChoiceField:
    choices = get_args(literal)
    message = _('"{input}" is not available. Choose from: %s.') % ", ".join(choices)
    return serializers.ChoiceField(choices, default=choices[0], error_messages={"invalid_choice": message})


def _check_file_name(file: File) -> None:
    if len(os.fsencode(file.name or "")) > MAX_FILE_NAME_BYTES:
        raise serializers.ValidationError(_("A file's name can have at most %d bytes.") % MAX_FILE_NAME_BYTES)


class LaunchSerializer(serializers.Serializer[None]):
    model = serializers.FileField(
        help_text="A Python file, of any name, that defines `Model`.", validators=[_check_file_name]
    )
    cases = serializers.FileField(help_text="A JSON Lines case file.", required=False, validators=[_check_file_name])
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True, validators=[_check_file_name]),
        help_text="Modules and data that the model expects beside it. Repeat the field for each.",
        default=list,
    )
    name = serializers.CharField(help_text="Default: the model file's name.", max_length=MAX_NAME, default="")
    target = _one_of(contract.Target)
    executor = _one_of(contract.Executor)
    author = _one_of(contract.Author)
    no_knowledge = serializers.BooleanField(help_text="Neither read nor write cards.", default=False)
    full_size = serializers.BooleanField(help_text="Do not reduce the largest cases.", default=False)

    def validate_model(self, model: File) -> File:
        if model.size > MAX_SOURCE_BYTES:
            raise serializers.ValidationError(_("A model file can be at most %d MiB.") % MAX_MODEL_MIB)
        return model

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # Ignoring a misspelt `cases` would judge the operator on something other than what was sent.
        if unknown := sorted(set(self.initial_data) - set(self.fields)):
            message = _("There is no such field. The fields are: %s.") % ", ".join(self.fields)
            raise serializers.ValidationError(dict.fromkeys(unknown, message))
        if isinstance(self.initial_data, MultiValueDict):
            for name, values in self.initial_data.lists():
                if name != "files" and len(values) > 1:
                    raise serializers.ValidationError({name: _("Give this field only once.")})
        names = Counter(file.name for file in (attrs["model"], attrs.get("cases"), *attrs["files"]) if file)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise serializers.ValidationError({"files": _("Two files are named %s.") % repeated[0]})
        return attrs


class RunFilterSerializer(serializers.Serializer[None]):
    q = serializers.CharField(help_text="Part of the name.", max_length=MAX_NAME, default="")
    status = serializers.ChoiceField(list(STATUSES), required=False)
    sort = serializers.ChoiceField([sign + key for key in SORTS for sign in ("", "-")], default="-id")

    def runs(self) -> QuerySet[Run]:
        options = self.validated_data
        runs = Run.objects.select_related("owner")
        if options["q"]:
            runs = runs.filter(name__icontains=options["q"])
        if "status" in options:
            runs = runs.filter(status=options["status"])
        column = F(SORTS[options["sort"].removeprefix("-")])
        order = column.desc if options["sort"].startswith("-") else column.asc
        return runs.order_by(order(nulls_last=True), "-id")
