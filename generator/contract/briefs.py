"""What an author is told about a task before it writes anything. Nearly all of it may be submitted text."""

from msgspec import Struct

from generator.contract.knowledge import CardText, TaskSource
from generator.contract.requests import Profile
from generator.contract.vocabulary import Executor, Target


class BriefCase(Struct, frozen=True):
    name: str
    inputs: str  # "x: float16[128, 128], dim=-1"
    weights: dict[str, str]  # "float16[128]", by dotted name
    outputs: list[str] | None  # None if only data could tell
    reason: str  # why it was selected


class Brief(Struct, frozen=True):
    name: str
    target: Target
    executor: Executor
    profile: Profile
    model: dict[str, str]  # model.py and the modules beside it, by path
    case_count: int
    cases: list[BriefCase]  # the selected ones
    design_requirements: list[str]  # what the design gate checks
    guides: list[CardText] = []  # routed by paradigm
    cards: list[CardText] = []  # from preflight
    similar: list[TaskSource] = []  # best first
    compiler_kernel: dict[str, str] = {}  # by path; not judged in this run
    compiler_refusal: str | None = None  # with no kernel either, the compiler was not asked

    @property
    def reading(self) -> list[str]:
        """The ids of the guides and cards, all of which are required reading."""
        return [card.id for card in self.guides + self.cards]
