"""Who may curate, and the name under which a person's changes are recorded."""

import getpass
from typing import Any

PERMISSION = "knowledge_base.curate"
GROUP = "Curators"
REFUSAL = "Only curators can do this. An administrator can add you to the Curators group."


def is_curator(user: Any) -> bool:
    """Superusers and members of the Curators group. The command line has no user to ask about, and always curates."""
    return user.has_perm(PERMISSION)


def actor_of(user: Any) -> str:
    """The user as an OKF actor."""
    return f"human:{user.get_username()}"


def command_line_actor() -> str:
    return f"human:{getpass.getuser()}"
