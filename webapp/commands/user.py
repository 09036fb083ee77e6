"""Add people, list them, set their roles and deactivate them."""

from argparse import ArgumentParser, Namespace
from functools import partial

from webapp.commands.people import ROLE_NAMES, existing_user, run_action, table, when

run = run_action


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    actions.add_parser("list", help="list everybody").set_defaults(action=_list)
    about_one = {
        "create": (_create, "add a user, and print their first password"),
        "role": (_set_role, "set a user's role"),
        "deactivate": (partial(_set_active, is_active=False), "sign a user out for good, and revoke their tokens"),
        "activate": (partial(_set_active, is_active=True), "let a deactivated user sign in again"),
    }
    for name, (action, help_text) in about_one.items():
        actions.add_parser(name, help=help_text).add_argument("user", metavar="USER")
        actions.choices[name].set_defaults(action=action)
    actions.choices["create"].add_argument("--role", choices=ROLE_NAMES, default="reader", help="default: reader")
    actions.choices["role"].add_argument("role", choices=ROLE_NAMES)


def _list(options: Namespace) -> str:
    from django.contrib.auth.models import User

    from knowledge_base.access import given_role

    rows = [
        [user.username, given_role(user).key, "yes" if user.is_active else "no", when(user.last_login)]
        for user in User.objects.prefetch_related("groups").order_by("username")
    ]
    return table(["USER", "ROLE", "ACTIVE", "LAST SIGN-IN"], rows)


def _create(options: Namespace) -> str:
    from knowledge_base.access import ROLES
    from webapp.accounts import users

    return users.reset_password(users.create_user(options.user, ROLES[options.role]))


def _set_role(options: Namespace) -> str:
    from knowledge_base.access import ROLES
    from webapp.accounts import users

    users.set_role(existing_user(options.user), ROLES[options.role])
    return f"The role of {options.user} is now {options.role}."


def _set_active(options: Namespace, is_active: bool) -> str:
    from webapp.accounts import users

    users.set_active(existing_user(options.user), is_active)
    return f"{options.user} is {'active' if is_active else 'deactivated, and their tokens are revoked'}."
