"""The operator's OPWRIGHT_LLM_* variables. Nothing else, in the environment or in a request, configures an endpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

PREFIX = "OPWRIGHT_LLM_"
OFFICIAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_NUMBERS = ("timeout", "reply_tokens", "context_tokens", "run_tokens")
_NAMES = ("provider", "url", "model", "key", *_NUMBERS)


class SettingsError(ValueError):
    """The message names the variable and never quotes a value, which could be a key in the wrong place."""


@dataclass(frozen=True)
class Settings:
    provider: str
    url: str
    model: str
    key: str = field(default="", repr=False)
    timeout: float = 600  # seconds for one try of a call
    reply_tokens: int = 16_000
    context_tokens: int = 128_000
    run_tokens: int = 1_000_000

    def __post_init__(self) -> None:
        if self.provider not in OFFICIAL_URLS:
            raise SettingsError(f"{PREFIX}PROVIDER must be openai, for any OpenAI-compatible server, or anthropic.")
        if not self.model:
            raise SettingsError(f"{PREFIX}MODEL must name the model.")
        if not all("!" <= character <= "~" for character in self.key):
            raise SettingsError(f"{PREFIX}KEY has a space or a character that is not ASCII. Paste the key alone.")
        if not self.key and self.url in OFFICIAL_URLS.values():
            raise SettingsError(f"{self.url} needs {PREFIX}KEY. No other variable is read for a key.")
        if self.reply_tokens >= self.context_tokens:
            raise SettingsError(f"{PREFIX}REPLY_TOKENS must be less than {PREFIX}CONTEXT_TOKENS.")
        _check_url(self.url)

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Self | None:
        """None unless the operator has named a provider, a URL or a model."""
        given = {
            name.removeprefix(PREFIX).lower(): value.strip()
            for name, value in environment.items()
            if name.startswith(PREFIX) and value.strip()
        }
        if unknown := sorted(given.keys() - set(_NAMES)):
            known = ", ".join(name.upper() for name in _NAMES)
            raise SettingsError(f"{PREFIX}{unknown[0].upper()} is not a setting. After {PREFIX} comes one of {known}.")
        if not given.keys() & {"provider", "url", "model"}:
            return None
        if not given.keys() & {"provider", "url"}:  # a model's name does not say who may see the operator's code
            raise SettingsError(f"Set {PREFIX}URL or {PREFIX}PROVIDER to say where the model is.")
        provider = given.get("provider", "openai").lower()
        numbers = {name: _number(name, given[name]) for name in _NUMBERS if name in given}
        numbers.setdefault(
            "reply_tokens", min(cls.reply_tokens, numbers.get("context_tokens", cls.context_tokens) // 4)
        )
        url = _base(given.get("url") or OFFICIAL_URLS.get(provider, ""), provider)
        return cls(provider, url, given.get("model", ""), given.get("key", ""), **numbers)


def _number(name: str, text: str) -> int:
    if not text.isdecimal() or not 0 < int(text[:18]) < 10**12:
        unit = "seconds" if name == "timeout" else "tokens"
        raise SettingsError(f"{PREFIX}{name.upper()} must be a whole number of {unit} above 0, in digits alone.")
    return int(text)


def _base(url: str, provider: str) -> str:
    """People paste the address of the method as often as the base that each client wants."""
    url = url.rstrip("/")
    if provider == "openai":
        return url.removesuffix("/chat/completions")
    return url.removesuffix("/messages").removesuffix("/v1")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise SettingsError(f"{PREFIX}URL must be an address such as http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise SettingsError(f"{PREFIX}URL is shown in logs, so it takes no password or query. Use {PREFIX}KEY.")
