"""A batch, and an entry for each task that was found in it."""

from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp.runs.models import MAX_NAME, Run


class Batch(models.Model):
    name = models.CharField(max_length=MAX_NAME)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="batches")
    target = models.CharField(max_length=20)
    executor = models.CharField(max_length=20)
    # The Python files that were neither a task nor a part of one, so that a task is never missed unnoticed.
    ignored = models.JSONField(default=list)
    source = models.CharField(max_length=64, default="")  # a digest of the command line's path and options
    created = models.DateTimeField(auto_now_add=True)

    def get_absolute_url(self) -> str:
        return reverse("batches:batch", args=[self.pk])


class Entry(models.Model):
    """It has no run if `problem` kept the task from being launched, or if the run has been pruned."""

    batch = models.ForeignKey(Batch, on_delete=models.CASCADE, related_name="entries")
    path = models.TextField()
    run = models.OneToOneField(Run, null=True, on_delete=models.SET_NULL, related_name="batch_entry")
    problem = models.TextField(default="")
    digest = models.CharField(max_length=64, default="")  # of the files that its run was given

    class Meta:
        ordering = ["id"]
