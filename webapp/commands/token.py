"""Print a new token for the REST API. It is shown only this once."""

from argparse import ArgumentParser, Namespace

from webapp import home
from webapp.commands import BAD_INPUT, CommandError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["create"])
    parser.add_argument("user", metavar="USER", help="whose token it is; a user who does not exist yet is created")


def run(options: Namespace) -> int:
    home.set_up()
    from django.core.exceptions import ValidationError

    from webapp.accounts.models import Token
    from webapp.accounts.users import get_or_create_user

    try:
        user = get_or_create_user(options.user)
    except ValidationError as error:
        raise CommandError(" ".join(error.messages), BAD_INPUT) from error
    print(Token.issue(user))
    return 0
