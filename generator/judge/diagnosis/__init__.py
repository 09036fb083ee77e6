"""Finds out what a failure looks like and what it depends on. docs/diagnosis.md lists the checks."""
