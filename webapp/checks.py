"""System checks of the settings. `opwright check` runs the first, and `--deploy` adds the others."""

from typing import Any

from django.conf import settings
from django.core import checks

from webapp import environment
from webapp.commands import BAD_INPUT, CommandError


@checks.register()
def settings_are_readable(**_: Any) -> list[checks.CheckMessage]:
    return [checks.Error(problem, id="opwright.E001") for problem in _problems()]


@checks.register(checks.Tags.security, deploy=True)
def fit_for_a_team(**_: Any) -> list[checks.CheckMessage]:
    home = settings.OPWRIGHT_HOME
    doubts = [
        (
            not settings.IS_HTTPS,
            "Passwords and tokens are not protected by TLS.",
            "Put a proxy with TLS in front, and set OPWRIGHT_PUBLIC_URL to its https address. That also settles "
            "Django's warnings about HSTS, redirects and cookies.",
        ),
        (
            settings.IS_HTTPS and not settings.PROXIES,
            "Every client seems to come from the proxy's address, so they all share its limits.",
            "Unset OPWRIGHT_PROXIES, or set it to the number of proxies in front.",
        ),
        ("*" in settings.ALLOWED_HOSTS, "Any host name is answered.", "Take * out of OPWRIGHT_ALLOWED_HOSTS."),
        (not settings.REQUESTS_PER_MINUTE, "Request rates are not limited.", "Unset OPWRIGHT_REQUESTS_PER_MINUTE."),
        (home.stat().st_mode & 0o007, "Other users of this host can open the data folder.", f"Run: chmod o= '{home}'"),
    ]
    return [
        checks.Warning(message, hint=fix, id=f"opwright.W{number:03}")
        for number, (applies, message, fix) in enumerate(doubts, 1)
        if applies
    ]


def refuse_bad_settings() -> None:
    """A server must not start on a default in place of what the admin meant."""
    if problems := _problems():
        raise CommandError("\n".join(problems), BAD_INPUT)


def _problems() -> list[str]:
    from generator import workflow  # here, since every command loads this module

    try:
        workflow.Endpoint.configured()
    except workflow.SettingsError as error:
        return [*environment.problems, str(error)]
    return environment.problems
