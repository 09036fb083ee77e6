"""The knowledge base as a run sees it."""

from django.db.models import F
from django.utils import timezone

from generator.contract import CardNote, CardText, Evidence, Failure, Fix, Profile, Target
from knowledge_base.learning.learn import learn
from knowledge_base.library import live_library
from knowledge_base.models import CardUse
from knowledge_base.preflight import preflight


class RunKnowledge:
    """The contract's Knowledge, on the library in the data folder."""

    def preflight(self, profile: Profile, target: Target) -> list[CardNote]:
        return preflight(live_library(), profile.family, profile.paradigms, target)

    def matching(self, failure: Failure, diagnosis: str, target: Target) -> list[CardNote]:
        return []

    def guides(self, paradigms: list[str], target: Target) -> list[CardText]:
        return []

    def read(self, card_ids: list[str]) -> list[CardText]:
        return []

    def learn_fix(self, fix: Fix) -> list[str]:
        return []

    def learn(self, evidence: Evidence) -> list[str]:
        return learn(live_library(), evidence)


def count_uses(card_ids: list[str]) -> None:
    """Called in the transaction that ends a run's first phase, so a preflight that is repeated counts once."""
    now = timezone.now()
    for card_id in sorted(card_ids):  # in one order, or two runs could each wait for the other's row
        use, _ = CardUse.objects.get_or_create(card_id=card_id, via="run", defaults={"last_used": now})
        CardUse.objects.filter(pk=use.pk).update(count=F("count") + 1, last_used=now)
