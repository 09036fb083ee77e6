"""Making people and changing what they may do, for the People page and the command line alike."""

import secrets

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from knowledge_base.access import Role

ADMIN = "admin"


def find_user(name: str) -> User | None:
    return User.objects.filter(username=User.normalize_username(name)).first() if name.isprintable() else None


@transaction.atomic
def create_user(name: str, role: Role) -> User:
    """A new user has no password, and so cannot sign in until given one."""
    user = User(username=name)
    user.set_unusable_password()
    user.full_clean()
    if twin := User.objects.filter(username__iexact=user.username).first():
        raise ValidationError(_("There is already a user called %s.") % twin)
    user.save()
    set_role(user, role)
    return user


@transaction.atomic
def get_or_create_user(name: str) -> User:
    return find_user(name) or create_user(name, Role.ENGINEER)


@transaction.atomic
def set_role(user: User, role: Role) -> None:
    """Admins are Django's superusers, engineers and curators are groups, and a reader is anybody else."""
    if role != Role.ADMIN:
        _keep_an_admin(user)
    user.is_superuser = user.is_staff = role == Role.ADMIN
    user.save(update_fields=["is_superuser", "is_staff"])
    user.groups.set([Group.objects.get_or_create(name=role.key)[0]] if Role.READER < role < Role.ADMIN else [])
    vars(user).pop("known_role", None)


@transaction.atomic
def set_active(user: User, is_active: bool) -> None:
    """A deactivated user keeps their runs. Their tokens are revoked, so that activating them revives none."""
    if not is_active:
        _keep_an_admin(user)
        for token in user.tokens.filter(revoked=None):
            token.revoke()
    user.is_active = is_active
    user.save(update_fields=["is_active"])


def _keep_an_admin(leaving: User) -> None:
    """The rows are locked, so two admins cannot demote each other at once."""
    admins = list(User.objects.select_for_update().filter(is_superuser=True, is_active=True).order_by("pk"))
    if leaving in admins and not any(admin != leaving and admin.has_usable_password() for admin in admins):
        raise ValidationError(_("%s is the last admin who can sign in. Make somebody else an admin first.") % leaving)


def reset_password(user: User) -> str:
    """Return a new random password. The user's sessions end."""
    password = secrets.token_hex(10)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


@transaction.atomic
def create_first_admin() -> str | None:
    """Return the new administrator's random password, or None if the server already has an administrator."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    admin = get_or_create_user(ADMIN)
    set_role(admin, Role.ADMIN)
    return reset_password(admin)
