"""A language model behind an OpenAI-compatible or Anthropic API, as the operator configured it."""

from generator.authors.endpoints.endpoint import Endpoint
from generator.authors.endpoints.messages import Message, Outcome, Reply, estimate_tokens
from generator.authors.endpoints.settings import Settings, SettingsError

__all__ = ["Endpoint", "Message", "Outcome", "Reply", "Settings", "SettingsError", "estimate_tokens"]
