"""The Django project: accounts, runs, their pages, the REST API and the command line."""
