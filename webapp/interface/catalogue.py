"""`make messages`: brings the Chinese catalogue in step with the marked strings, compiles it, and lists what it lacks.

Babel does the work of the gettext tools. Only developers need it, since the compiled file is committed.
"""

import re
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog, Message, extract, mofile, pofile
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "webapp/locale/zh_Hans/LC_MESSAGES/django.po"
COMPILED = SOURCE.with_suffix(".mo")

_KEYWORDS = extract.DEFAULT_KEYWORDS | {
    "gettext_noop": None,
    "gettext_lazy": None,
    "ngettext_lazy": (1, 2),
    "pgettext_lazy": ((1, "c"), 2),
}
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-+#0-9.]*[a-z%]|\{\w*\}|</?\w+[^>]*>")


def read() -> Catalog:
    return pofile.read_po(BytesIO(SOURCE.read_bytes()))


def marked() -> Catalog:
    """Every string that the Python and the templates mark."""
    found = Catalog()
    for package in ("webapp", "knowledge_base"):
        for path in [*(ROOT / package).rglob("*.py"), *(ROOT / package).rglob("*.html")]:
            for _, text, _, context in extract.extract("python", BytesIO(_as_python(path).encode()), _KEYWORDS):
                found.add(text, context=context)
    return found


def _as_python(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".py" else re.sub(r"(?m)^\s+", "", templatize(text))


def updated() -> Catalog:
    catalogue = read()
    template = marked()
    template.creation_date = catalogue.creation_date  # so that an update with nothing new changes nothing
    catalogue.update(template, no_fuzzy_matching=True)
    return catalogue


def faults(catalogue: Catalog) -> Iterator[str]:
    for message in catalogue:
        if message.id and (fault := _fault(message)):
            yield f"{fault}: {message.id!r}"


def _fault(message: Message) -> str:
    # Chinese has one form for every count, and it stands for the English plural.
    english = message.id if isinstance(message.id, str) else message.id[-1]
    chinese = message.string if isinstance(message.string, str) else (message.string or [""])[0]
    if not chinese or message.fuzzy:
        return "Not translated"
    return "" if _placeholders(english) == _placeholders(chinese) else "Other placeholders or tags"


def _placeholders(text: str) -> list[str]:
    """Those with a name may move. Those without must keep their order, which the stable sort leaves alone."""
    return sorted(_PLACEHOLDER.findall(text), key=lambda found: "" if re.match(r"%[^(%]|\{\}", found) else found)


def write(catalogue: Catalog) -> None:
    """Sorted, unwrapped and without line numbers, so that a change to the file is a change to a string."""
    text = BytesIO()
    pofile.write_po(text, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    SOURCE.write_bytes(text.getvalue().rstrip() + b"\n")
    with COMPILED.open("wb") as compiled:
        mofile.write_mo(compiled, catalogue)


def main() -> str | None:
    catalogue = updated()
    write(catalogue)
    if found := list(faults(catalogue)):
        return "\n".join([*found, f"Put these right in {SOURCE.relative_to(ROOT)}, and run this again."])
    return None


if __name__ == "__main__":
    sys.exit(main())
