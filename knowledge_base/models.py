"""What is recorded about the cards' use. The cards themselves are files."""

from django.db import models


class MissedQuery(models.Model):
    """Searches with the same words that found nothing that fits."""

    key = models.CharField(max_length=64, unique=True, editable=False)
    text = models.TextField()
    count = models.PositiveIntegerField(default=0)
    last_asked = models.DateTimeField()
    dismissed = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "missed queries"

    def __str__(self) -> str:
        return self.text


class CardUse(models.Model):
    """How often a card was read by one route."""

    card_id = models.TextField("card")
    via = models.CharField(max_length=20)
    count = models.PositiveIntegerField(default=0)
    last_used = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["card_id", "via"], name="one_count_per_card_and_route")]

    def __str__(self) -> str:
        return f"{self.card_id} by {self.via}"


class Feedback(models.Model):
    """One report of whether a card helped."""

    card_id = models.TextField("card", db_index=True)
    helped = models.BooleanField()
    note = models.TextField(blank=True)
    reporter = models.CharField(max_length=150, blank=True)
    reported = models.DateTimeField()

    class Meta:
        verbose_name_plural = "feedback"

    def __str__(self) -> str:
        return f"{self.card_id} {'helped' if self.helped else 'did not help'}"
