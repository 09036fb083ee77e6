"""Make, list and revoke tokens for the REST API and MCP."""

from argparse import ArgumentParser, Namespace

from webapp.commands import BAD_INPUT, CommandError
from webapp.commands.people import ROLE_NAMES, existing_user, run_action, table, when

run = run_action


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    create = actions.add_parser("create", help="print a new token, which is shown only this once")
    create.add_argument("user", metavar="USER", help="a user who does not exist yet is created, as an engineer")
    create.add_argument("--name", default="", help="where it will be used")
    create.add_argument("--scope", choices=ROLE_NAMES, help="the most that it may do; default: the user's role")
    create.add_argument("--days", type=int, metavar="N", help="days until it expires; default: it does not")
    create.set_defaults(action=_create)
    listing = actions.add_parser("list", help="list everybody's tokens, or one user's")
    listing.add_argument("user", metavar="USER", nargs="?")
    listing.set_defaults(action=_list)
    revoke = actions.add_parser("revoke", help="end a token at once")
    revoke.add_argument("token", metavar="ID", help="its number in the list, or the token itself")
    revoke.set_defaults(action=_revoke)


def _create(options: Namespace) -> str:
    from knowledge_base.access import ROLES
    from webapp.accounts.models import Token
    from webapp.accounts.users import get_or_create_user

    return Token.issue(get_or_create_user(options.user), options.name, ROLES.get(options.scope), options.days)


def _list(options: Namespace) -> str:
    from webapp.accounts.models import Token

    tokens = existing_user(options.user).tokens if options.user else Token.objects
    rows = []
    for token in tokens.select_related("user").prefetch_related("user__groups").order_by("pk"):
        state = "revoked" if token.revoked else "expired" if token.is_expired else token.role.key
        rows.append([str(token.pk), token.user.username, state, when(token.expires), when(token.last_used), token.name])
    return table(["ID", "USER", "ACTS AS", "EXPIRES", "LAST USED", "NAME"], rows)


def _revoke(options: Namespace) -> str:
    from webapp.accounts.models import Token

    given = options.token.strip()
    token = Token.objects.filter(pk=int(given[:30])).first() if given.isdecimal() else Token.find(given)
    if token is None:
        raise CommandError("There is no such token. `opwright token list` gives their numbers.", BAD_INPUT)
    token.revoke()
    return f"{token} no longer works."
