"""Who works, on what devices, and which run holds each. Every time here is the database's, since host clocks differ."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from webapp.runs.models import Run

ONLINE = Q(expires__gt=Now())


class Worker(models.Model):
    """One life of an `opwright worker`, or of an `opwright generate` or `verify`, which executes only its own run."""

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)  # of the secret that it shows to the web host
    is_command = models.BooleanField(default=False)
    own_run = models.OneToOneField(Run, null=True, on_delete=models.SET_NULL, related_name="command")
    remote = models.BooleanField(default=False)
    reaches_web = models.BooleanField(default=False)
    containers = models.BooleanField(default=False)
    confined = models.BooleanField(default=True)
    has_endpoint = models.BooleanField(default=False)  # Its address and key stay in the worker's environment.
    started = models.DateTimeField(db_default=Now())
    seen = models.DateTimeField(db_default=Now())
    expires = models.DateTimeField()

    def serves(self, run_id: int) -> bool:
        return not self.is_command or self.own_run_id == run_id


class Offer(models.Model):
    """A worker can run one target on one device. Workers that share a host may offer the same device."""

    worker = models.ForeignKey(Worker, on_delete=models.CASCADE, related_name="offers")
    device = models.CharField(max_length=100)  # the same for every worker that can reach it
    executor = models.CharField(max_length=20)
    target = models.CharField(max_length=20)
    index = models.PositiveIntegerField(null=True)  # an emulator has none
    soc = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        number = "" if self.index is None else f" {self.index}"
        return f"{self.executor}{number} ({self.soc or self.target})"


class Lease(models.Model):
    """A run holds a device from `started` until `ended`. Its worker may change the run until then, unless revoked."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="leases")
    worker = models.ForeignKey(Worker, null=True, on_delete=models.SET_NULL, related_name="leases")
    worker_name = models.CharField(max_length=100)
    device = models.CharField(max_length=100)
    uploads = models.PositiveIntegerField(default=0)
    revoked = models.BooleanField(default=False)
    started = models.DateTimeField(db_default=Now())
    ended = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["device"], condition=Q(ended=None), name="one_run_per_device"),
            models.UniqueConstraint(fields=["run"], condition=Q(ended=None), name="one_device_per_run"),
        ]


class WebFolder(models.Model):
    """The one row that tells a worker whether its own data folder is the web server's."""

    fingerprint = models.CharField(max_length=64)
