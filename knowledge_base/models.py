"""What is recorded about the cards' use. The cards themselves are files."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class MissedQuery(models.Model):
    """Searches with the same words that found nothing that fits."""

    key = models.CharField(max_length=64, unique=True, editable=False)
    text = models.TextField(_("query"))
    count = models.PositiveIntegerField(_("count"), default=0)
    last_asked = models.DateTimeField(_("last asked"))
    dismissed = models.BooleanField(_("dismissed"), default=False)

    class Meta:
        verbose_name = _("missed query")
        verbose_name_plural = _("missed queries")

    def __str__(self) -> str:
        return self.text


class CardUse(models.Model):
    """How often a card was read by one route."""

    card_id = models.TextField(_("card"))
    via = models.CharField(_("via"), max_length=20)
    count = models.PositiveIntegerField(_("count"), default=0)
    last_used = models.DateTimeField(_("last used"))

    class Meta:
        verbose_name = _("card use")
        verbose_name_plural = _("card uses")
        constraints = [models.UniqueConstraint(fields=["card_id", "via"], name="one_count_per_card_and_route")]

    def __str__(self) -> str:
        return f"{self.card_id} by {self.via}"


class Feedback(models.Model):
    """One report of whether a card helped."""

    card_id = models.TextField(_("card"), db_index=True)
    helped = models.BooleanField(_("helped"))
    note = models.TextField(_("note"), blank=True)
    reporter = models.CharField(_("reporter"), max_length=150, blank=True)
    reported = models.DateTimeField(_("reported"))

    class Meta:
        verbose_name = _("feedback")
        verbose_name_plural = _("feedback")

    def __str__(self) -> str:
        return f"{self.card_id} {'helped' if self.helped else 'did not help'}"
