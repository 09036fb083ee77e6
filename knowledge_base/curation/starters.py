"""The id and text with which the editor opens a new card."""

from django.utils.text import slugify

from knowledge_base import frontmatter, glossary

_LONGEST_NAME = 60
_BODY = "\n## Symptom\n\n\n## Cause\n\n\n## Fix\n\n"
_GLOSSARY_BODY = "\nEach bullet lists terms that mean the same, with commas between them.\n\n- unified buffer, UB\n"


def starter(title: str, is_glossary: bool) -> tuple[str, str]:
    name = slugify(title, allow_unicode=True).replace("-", "_")[:_LONGEST_NAME].strip("_")
    fields = {"type": "Glossary" if is_glossary else "Runbook", "title": title, "description": "", "status": "stable"}
    if is_glossary:
        return f"{glossary.FOLDER}/{name}", frontmatter.write("", fields, _GLOSSARY_BODY)
    lists: dict[str, list[str]] = {"tags": [], "platforms": [], "sources": []}
    return f"notes/{name}", frontmatter.write("", {**fields, "status": "draft", **lists}, _BODY)
