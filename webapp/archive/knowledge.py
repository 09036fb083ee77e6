"""All that a run may consult: the cards, and the archive."""

from generator.contract import Profile, SimilarTask, Target, TaskSource
from knowledge_base.runs import RunKnowledge
from webapp.archive import shipped, similarity


class KnowledgeWithArchive(RunKnowledge):
    """The contract's Knowledge, on the host that owns the data folder."""

    def similar_tasks(self, profile: Profile, target: Target) -> list[SimilarTask]:
        shipped.install()  # a run from the command line may be the data folder's first use
        return similarity.similar_tasks(profile, target)

    def task_sources(self, task_ids: list[str]) -> list[TaskSource]:
        return []
