"""`python -m webapp` is the `opwright` command."""

from webapp.cli import main

main()
