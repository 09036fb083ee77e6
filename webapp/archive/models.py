"""An archived task's row. Its files are in its folder."""

from functools import cached_property
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from webapp.archive.records import Record


def root() -> Path:
    return settings.OPWRIGHT_HOME / "archive"


class ArchivedTask(models.Model):
    id = models.CharField(primary_key=True, max_length=80)
    origin = models.CharField(max_length=10, db_index=True)
    digest = models.CharField(max_length=64, db_index=True)
    record_json = models.JSONField()
    run = models.OneToOneField("runs.Run", null=True, on_delete=models.SET_NULL, related_name="archived_task")
    withdrawn = models.DateTimeField(null=True, db_index=True)
    withdrawn_by = models.CharField(max_length=150, blank=True)
    withdrawn_because = models.TextField(blank=True)

    def get_absolute_url(self) -> str:
        return reverse("archive:task", args=[self.pk])

    @cached_property
    def record(self) -> Record:
        return msgspec.convert(self.record_json, Record)

    @property
    def folder(self) -> Path:
        """Holds record.json, and the files under task/."""
        return root() / "tasks" / self.pk

    @property
    def task_folder(self) -> Path:
        return self.folder / "task"

    def withdraw(self, by: str, because: str) -> None:
        """Stop listing and offering the task. It stays readable at its address."""
        if not self.withdrawn:
            self.withdrawn, self.withdrawn_by, self.withdrawn_because = timezone.now(), by, because
            self.save()

    def reinstate(self) -> None:
        self.withdrawn, self.withdrawn_by, self.withdrawn_because = None, "", ""
        self.save()
