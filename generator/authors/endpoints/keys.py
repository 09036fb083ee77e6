"""Takes the key out of whatever a server says, since servers quote it in their errors."""

import re

HIDDEN = "[key]"
_TELLING = 12  # this many of a key's characters in a row are no coincidence
_SHORTEST_SECRET = 8
_LONGEST_QUOTE = 400
_MASKED = re.compile(r"[\w-]{0,40}\*{4,}[\w-]*")


def out_of_reply(text: str, key: str) -> str:
    """A local server's dummy key, such as "none", is also a word of code, and stays."""
    if len(key) < _SHORTEST_SECRET:
        return text
    text = text.replace(key, HIDDEN)
    runs = [re.escape(key[start : start + _TELLING]) for start in range(len(key) - _TELLING + 1)]
    return re.sub(rf"(?:{'|'.join(runs)})[\w.~+/=%-]*", HIDDEN, text) if runs else text


def quoted(text: str, key: str) -> str:
    """One short printable line, without even a short key or the ends that a provider leaves unmasked."""
    text = out_of_reply(text, key)[: 10 * _LONGEST_QUOTE]
    if key:
        text = re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", HIDDEN, text)
    words = "".join(character if character.isprintable() else " " for character in _MASKED.sub(HIDDEN, text)).split()
    return " ".join(words)[:_LONGEST_QUOTE]
