"""A language model as the author of a run's candidates. It runs in the worker, and what it writes only in jobs."""

from generator.authors.llm.author import LlmAuthor

__all__ = ["LlmAuthor"]
