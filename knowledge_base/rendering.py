"""Markdown to HTML that is safe to put in a page, whoever wrote the Markdown."""

import markdown
import nh3
from django.utils.safestring import SafeString, mark_safe


def render_markdown(text: str) -> SafeString:
    return mark_safe(nh3.clean(markdown.markdown(text, extensions=["tables", "pymdownx.superfences"])))
