"""The knowledge base as a run sees it."""

from generator.contract import CardNote, Evidence, Profile, Target
from knowledge_base import usage
from knowledge_base.learning.learn import learn
from knowledge_base.library import live_library
from knowledge_base.preflight import preflight


class RunKnowledge:
    """The contract's Knowledge, on the library in the data folder."""

    def preflight(self, profile: Profile, target: Target) -> list[CardNote]:
        notes = preflight(live_library(), profile.family, profile.paradigms, target)
        usage.used([note.id for note in notes], "run")
        return notes

    def learn(self, evidence: Evidence) -> list[str]:
        return learn(live_library(), evidence)
