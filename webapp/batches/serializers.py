"""What a batch's launch accepts."""

from typing import Any

from rest_framework import serializers

from knowledge_base.ingest.sources import SourceError
from webapp.batches.launching import launch_batch
from webapp.batches.models import Batch
from webapp.batches.unpacking import unzipped
from webapp.commands import BuiltInAuthor
from webapp.runs.models import MAX_NAME
from webapp.runs.serializers import OptionsSerializer, one_of


class BatchOptionsSerializer(OptionsSerializer):
    author = one_of(BuiltInAuthor)
    name = serializers.CharField(help_text="Default: the zip's or the folder's name.", max_length=MAX_NAME, default="")


class BatchSerializer(BatchOptionsSerializer):
    tasks = serializers.FileField(help_text="A zip of model files and task folders, at any depth.")


def launch_zip(user: Any, data: Any) -> Batch:
    options = BatchSerializer.checked(data)
    upload = options.pop("tasks")
    try:
        with unzipped(upload.name, upload) as tree:
            return launch_batch(user, tree, **options)
    except SourceError as error:
        raise serializers.ValidationError({"tasks": str(error)}) from None
