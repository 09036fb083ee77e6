"""The roles, how a view or an MCP tool declares the one that it needs, and the name that a change is recorded under."""

import getpass
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import IntegerChoices
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

View = TypeVar("View", bound=Callable[..., Any])

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class Role(IntegerChoices):
    """Each may do all that those before it may."""

    ANONYMOUS = 0, _("anonymous")
    READER = 1, _("reader")
    ENGINEER = 2, _("engineer")
    CURATOR = 3, _("curator")
    ADMIN = 4, _("admin")

    @property
    def key(self) -> str:
        """The name in commands and templates, and of the group that holds the role."""
        return self.name.lower()


ROLES = {role.key: role for role in Role if role > Role.ANONYMOUS}


class Rule(NamedTuple):
    read: Role
    write: Role


def needs(role: Role, *, write: Role | None = None) -> Callable[[View], View]:
    """Declare who may use a view, a view's class or method, or an MCP tool. It goes above `@api_view`.

    `write` is for POST and the other unsafe methods, if they need more. A view with no declaration can be read by
    every role and written to by none.
    """

    def declare(view: Any) -> Any:
        view.access_rule = Rule(role, max(role, write or role))
        return view

    return declare


def for_workers(view: View) -> View:
    """Declare a view that takes a worker's credential, and no session or token.

    The view checks that credential itself, answers 401 without it, and sets its own limit on the size of a body.
    """
    vars(view).update(for_workers=True, csrf_exempt=True)
    return view


def role_of(who: Any) -> Role:
    """What a user, or a request's user, may do now. If they came with a token, its scope caps their role."""
    user = getattr(who, "user", who)
    if user is None or not user.is_active:
        return Role.ANONYMOUS
    if not hasattr(user, "known_role"):
        user.known_role = given_role(user)
    return min(user.known_role, getattr(user, "token_scope", Role.ADMIN))


def given_role(user: Any) -> Role:
    """The role on a user's record, whether or not they are active."""
    if user.is_superuser:
        return Role.ADMIN
    held = {group.name for group in user.groups.all()}
    return max((role for role in (Role.ENGINEER, Role.CURATOR) if role.key in held), default=Role.READER)


def require(who: Any, role: Role) -> None:
    """Raise PermissionDenied, which pages, REST and MCP all turn into a refusal, unless `who` has the role."""
    held = role_of(who)
    if held >= role:
        return
    if held < getattr(getattr(who, "user", who), "known_role", held):
        message = gettext("This needs the %(needed)s role, and this token's scope is %(held)s.")
    else:
        message = gettext("This needs the %(needed)s role, and yours is %(held)s. An admin can change it.")
    raise PermissionDenied(message % {"needed": role.label, "held": held.label})


def is_curator(user: Any) -> bool:
    """The command line has no user to ask about, and always curates."""
    return role_of(user) >= Role.CURATOR


def actor_of(user: Any) -> str:
    """The user as an OKF actor."""
    return f"human:{user.get_username()}"


def command_line_actor() -> str:
    return f"human:{getpass.getuser()}"
