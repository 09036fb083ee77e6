"""The `opwright` command."""

import os
import sys

from django.core.management import execute_from_command_line

from webapp import home


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    home.set_up()
    execute_from_command_line(["opwright", *sys.argv[1:]])
