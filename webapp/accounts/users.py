"""The users that commands create."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction

ADMIN = "admin"


@transaction.atomic
def get_or_create_user(name: str) -> User:
    """A new user has no password, and so cannot sign in until given one."""
    user = User.objects.filter(username=name).first()
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
        user.full_clean()
        user.save()
    return user


@transaction.atomic
def create_first_admin() -> str | None:
    """Return the new administrator's random password, or None if the server already has an administrator."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    password = secrets.token_hex(10)
    admin = get_or_create_user(ADMIN)
    admin.is_superuser = admin.is_staff = True
    admin.set_password(password)
    admin.save()
    return password
