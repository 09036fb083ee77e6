"""Markdown to HTML that is safe to put in a page, whoever wrote the Markdown."""

import re
from collections.abc import Callable
from functools import partial

import nh3
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe
from markdown import Markdown
from markdown.extensions.toc import slugify_unicode

from knowledge_base import links, sections
from knowledge_base.bundle import RESERVED
from knowledge_base.cards import Card

_EXTENSIONS = ["tables", "footnotes", "sane_lists", "toc", "pymdownx.highlight", "pymdownx.superfences"]
_SETTINGS: dict[str, dict[str, object]] = {
    "toc": {"slugify": slugify_unicode, "marker": ""},
    "tables": {"use_align_attribute": True},
}

# An image would make the reader's browser call whatever address the author chose.
_TAGS = nh3.ALLOWED_TAGS - {"img"}
_ATTRIBUTES = {"*": {"id"}, "a": {"href", "title"}, "ol": {"start"}, "td": {"align"}, "th": {"align"}}
_CLASSES = {"div": {"class"}, "span": {"class"}}  # for Pygments
_COMMENT_LINE = re.compile(r"<p>&lt;!--[^<]*--&gt;</p>")


def render_markdown(text: str, link: Callable[[str], str] = str) -> SafeString:
    """HTML in the text is shown as text, so `LocalTensor<half>` reads as typed. `link` maps each link's target."""
    converter = Markdown(extensions=_EXTENSIONS, extension_configs=_SETTINGS)
    converter.preprocessors.deregister("html_block")
    converter.inlinePatterns.deregister("html")
    html = nh3.clean(
        _COMMENT_LINE.sub("", converter.convert(text)),
        tags=_TAGS,
        attributes=_ATTRIBUTES | _CLASSES,
        attribute_filter=lambda tag, name, value: link(value) if name == "href" else value,
        url_schemes={"http", "https", "mailto"},
    )
    return mark_safe(html)


def render_card(card: Card) -> SafeString:
    """The body, without a first heading that repeats the title."""
    first, body = next(sections.headings(card.body), None), card.body
    if first and first.title == card.title and not body[: first.start].strip():
        body = body[first.end :]
    return render_markdown(body, link=partial(page_link, card.id))


def page_link(card_id: str, target: str) -> str:
    """A link to another card's file, relative or from the bundle's root, becomes a link to its page."""
    path, mark, fragment = target.partition("#")
    if other := links.resolve(card_id, target):
        return reverse("cards:card", args=[other]) + mark + fragment
    is_listing = path.rpartition("/")[2] in RESERVED and ":" not in path and not path.startswith("//")
    return reverse("cards:search") if is_listing else target
