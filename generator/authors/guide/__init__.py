"""The authoring guide: what any author but the compiler needs to know. The tests judge each topic's example."""

from importlib.resources import files
from typing import Literal, get_args

GuideTopic = Literal["core", "simt", "simd", "cube"]
GUIDE_TOPICS: tuple[GuideTopic, ...] = get_args(GuideTopic)


def authoring_guide(topic: GuideTopic = "core") -> str:
    """Markdown. Every author needs "core", which says when to read the others."""
    if topic not in GUIDE_TOPICS:
        raise ValueError(f"The guide's topics are {', '.join(GUIDE_TOPICS)}.")
    return files(__name__).joinpath(f"{topic}.md").read_text(encoding="utf-8")
