"""The knowledge base as a run sees it."""

from generator.contract import CardNote, Evidence, Profile, Target


class RunKnowledge:
    def preflight(self, profile: Profile, target: Target) -> list[CardNote]:
        return []

    def learn(self, evidence: Evidence) -> list[str]:
        return []
