"""`opwright knowledge lint`. It exits with 1 if there is an error; warnings alone leave it at 0."""

from argparse import ArgumentParser, Namespace

from knowledge_base.commands import Answer
from knowledge_base.library import live_library
from knowledge_base.lint import Finding, lint


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace) -> Answer:
    findings = lint(live_library())
    errors = sum(finding.severity == "error" for finding in findings)
    counts = {"errors": errors, "warnings": len(findings) - errors}
    summary = f"Errors: {errors:,}. Warnings: {counts['warnings']:,}." if findings else "No findings."
    return Answer({**counts, "findings": findings}, "\n".join([*map(_line, findings), summary]), 1 if errors else 0)


def _line(finding: Finding) -> str:
    place = f"{finding.id}.md:{finding.line}" if finding.line else f"{finding.id}.md"
    return f"{place}: {finding.severity} ({finding.check}): {finding.message}"
