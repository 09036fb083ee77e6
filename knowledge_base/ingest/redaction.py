"""Secrets, home paths, e-mail addresses and private hosts, replaced by placeholders.

A value gets the same numbered placeholder throughout a text. The number is only its order of appearance: a digest would
let a reader test guesses.
"""

import re
from functools import cache, partial
from typing import Any

import re2

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PRIVATE_NETWORK = (
    rf"(?:10\.{_OCTET}|192\.168|172\.(?:1[6-9]|2\d|3[01])|169\.254|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))"
)
_NAME = r"[^\s/\\`'\"<>:;,|()\[\]{}，。；：、（）]+"
_VALUE = r"""(?P<value>(?<=")[^"\n]{1,400}(?=")|(?<=')[^'\n]{1,400}(?=')|[^\s'"`,;&，。；、（）]+)"""
_ASSIGNED = r"""["'`*]{0,3}[ \t]*(?:=(?!=)|:(?!:)|：)[ \t*]*["'`]?"""
_PASSWORD = r"(?:password|passwd|passphrase|_pwd|(?-i:(?<!IS)_PASS)|secret|密码|口令|密钥|秘钥)"
_KEY = r"(?:(?:api|access|secret|private|auth|app)[_ -]?key(?:_id)?|token|credentials?|cookie|\b[as]k|_[as]k|令牌)"

# What each pattern finds is its group `value`. Every one starts at a fixed word or a boundary, so a scan is linear.
_PATTERNS = [
    ("secret", r"(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))"),
    ("secret", r"://(?P<value>[^\s/:@]{0,200}:[^\s/]{1,400}|[\w-]{16,400})@"),
    ("secret", r"(?i)\b(?:bearer|authorization\W{1,4}(?:basic|token))[ \t]+(?P<value>[\w.~+/=-]{8,})"),
    (
        "secret",
        r"(?<![\w-])(?P<value>(?:sk-|gh[pousr]_|github_pat_|glpat-|hf_|xox[abprs]-|pypi-|AIza)(?![a-z_]+\b)[\w-]{16,})",
    ),
    ("secret", r"(?<![\w-])(?P<value>A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    ("secret", rf"(?i){_PASSWORD}{_ASSIGNED}{_VALUE}"),
    ("secret", r"(?i)(?:密码|口令|密钥|令牌)[是为 ]+[`'\"]?(?P<value>[!#-&(-_a-~]{4,})"),
    ("secret", r"(?i)\bpassword (?:is|was) [`'\"]?(?P<value>(?=\S{0,40}\d)[^\s`'\",]{4,})"),
    # A kernel's `token = 128` or `token: x_local` is no secret, so these need a longer value with a digit and a letter.
    (
        "secret",
        rf"(?i){_KEY}{_ASSIGNED}(?=[\w.+/=-]{{0,80}}\d)(?=\d{{0,80}}[a-z])(?!\w+_[a-z]+_[a-z]+\b)(?P<value>[\w.+/=-]{{10,}})(?![\w(\[])",
    ),
    ("secret", rf"(?:[A-Z]_TOKEN|API_?KEY|(?:ACCESS|SECRET)_KEY)=[\"']?(?!\d+\b){_VALUE}"),
    ("secret", rf"(?:--(?:password|token|api-key|secret)[ =]|\bsshpass -p ?|\bcurl (?:-u|--user) )[\"']?{_VALUE}"),
    (
        "home",
        rf"(?P<value>(?:(?<![\w.])|(?<=-[IL]))(?:(?:/data\d*|/mnt(?:/\w+)?|/export|/usr)?/(?:home|Users)/{_NAME}|"
        r"/root(?![\w.-])))",
    ),
    ("home", rf"(?i)(?P<value>\b[a-z]:[\\/]+Users[\\/]+(?:{_NAME}(?: {_NAME}){{0,2}}(?=[\\/])|{_NAME}))"),
    (
        "email",
        r"(?<![\w.+-])(?!git@)(?P<value>[\w.+-]{1,64}@(?:[\w-]+\.)+(?:com|cn|org|net|io|edu|gov|ai|dev|[a-z]{2}))"
        r"(?!\.\w|[\w(])",
    ),
    ("address", rf"(?<![\w.])(?P<value>(?:[\w.-]{{1,32}}@)?{_PRIVATE_NETWORK}\.{_OCTET}\.{_OCTET})(?!\w|\.\d)"),
    ("address", r"(?i)(?<![\w:])(?P<value>(?:f[cd][0-9a-f]{2}|fe80)(?::[0-9a-f]{0,4}){2,7})(?![\w:])"),
    (
        "address",
        r"(?<![\w.-])(?P<value>(?:[\w.-]{1,32}@)?(?:[a-z0-9-]{1,63}\.){1,6}(?:internal|lan|"
        r"(?:intranet|corp)(?:\.[a-z0-9-]+)*))(?!\.\w|[\w(])",
    ),
    ("address", r"(?:://|@)(?P<value>(?:[a-z0-9-]{1,63}\.){1,6}local)\b"),
]
_RULES = [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in _PATTERNS]
PLACEHOLDER = re.compile(r"REDACTED_[A-Z]+_\d+")
_BEFORE_A_VERSION = re.compile(
    r"(?i)(?:version|ver\.?|cann|driver|firmware|toolkit|cudnn|版本|驱动|固件|[=~<>]=)[ :：=为是`*_-]*$"
)


def redact(text: str) -> str:
    placeholders: dict[str, dict[str, str]] = {}

    def hide(kind: str, match: re.Match[str]) -> str:
        value = match["value"]
        if not _is_private(kind, match):
            return match[0]
        known = placeholders.setdefault(kind, {})
        placeholder = known.setdefault(value, f"REDACTED_{kind.upper()}_{len(known) + 1}")
        return (
            match.string[match.start() : match.start("value")]
            + placeholder
            + match.string[match.end("value") : match.end()]
        )

    for kind, rule in _RULES:
        text = rule.sub(partial(hide, kind), text)
    # A secret that was named once may be repeated without its name.
    repeated = sorted((value for value in placeholders.get("secret", {}) if len(value) >= 6), key=len, reverse=True)
    for value in repeated[:100]:
        if not value.isalpha():
            text = text.replace(value, placeholders["secret"][value])
    return text


def _is_version(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 24, 0) : match.start()]
    return match["value"].startswith("10.") and bool(_BEFORE_A_VERSION.search(before))


def findings(text: str) -> list[tuple[str, int]]:
    """The kind and offset of everything that `redact` would hide, never the value."""
    if not _sieve().search(text.encode(errors="replace")):
        return []
    found = {
        (kind, match.start("value"))
        for kind, rule in _RULES
        for match in rule.finditer(text)
        if _is_private(kind, match)
    }
    return sorted(found, key=lambda finding: finding[1])


@cache
def _sieve() -> Any:
    """Matches wherever any rule could, a hundred times faster: the rules without their look-around and upper counts."""
    atom = r"\\.|\[(?:\\.|[^]\\])*\]|[^()[\\]"
    look_around = rf"\(\?<?[=!](?:{atom}|\((?:{atom})*\))*\)"
    rules = "|".join(f"(?:{pattern})" for _, pattern in _PATTERNS).replace("?P<value>", "?:").replace(r"\Z", r"\z")
    return re2.compile(re.sub(r"(\{\d+,)\d+\}", r"\1}", re.sub(look_around, "", rules)).encode())


def _is_private(kind: str, match: re.Match[str]) -> bool:
    is_stand_in = PLACEHOLDER.match(match["value"]) or match["value"][0] in "$<*"
    return not is_stand_in and not (kind == "address" and _is_version(match))
