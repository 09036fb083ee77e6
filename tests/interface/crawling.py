"""Follows the links of a site, and reads the words on a page."""

import io
import re
import zipfile
from html import unescape
from html.parser import HTMLParser
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

from django.test import Client

from tests.web.server import upload

_VOID = {"br", "col", "hr", "img", "input", "link", "meta"}
_AS_WRITTEN = {"code", "kbd", "pre", "script", "textarea"}
_SPOKEN = re.compile(r"alt|aria-label|label|placeholder|title|hx-confirm|data-.*")


def zip_of(name, files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return upload(f"{name}.zip", content.getvalue())


def crawl(client, unlinked):
    """Each page's response by its address: one for each path and set of parameters, and none of Django admin's."""
    pages = {"/sign-in/": Client(**client.defaults).get("/sign-in/")}
    waiting, seen = ["/runs/", *unlinked], set()
    for address in waiting:
        response = client.get(address, follow=True)
        if not response.get("Content-Type", "").startswith("text/html"):
            response.close()
            continue
        assert response.status_code < 400 or address in unlinked or "/无" in address, address
        pages[address] = response
        for link in re.findall(r'<a [^>]*?href="([/?][^"#]*)', response.text):
            link = urljoin(address, unescape(link))
            path, query = urlsplit(link)[2:4]
            kind = (path, *sorted(parse_qs(query, keep_blank_values=True)))
            if kind not in seen and len(kind) < 3 and not path.startswith(("/admin/", "/api/")):
                seen.add(kind)
                waiting.append(link if "%2" in link or "%3" in link else unquote(link))
    return pages


class Words(HTMLParser):
    """What a person sees or hears, without code, cards and whatever is marked as a name or as English."""

    def __init__(self, html):
        super().__init__()
        self.phrases, self._skipped = [], [False]
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = {name: value or "" for name, value in attributes}
        skipped = self._skipped[-1] or given.get("translate") == "no" or given.get("lang") == "en"
        if not skipped:
            spoken = {name: value for name, value in given.items() if _SPOKEN.fullmatch(name)}
            self.phrases += [value for name, value in spoken.items() if " " in value or not name.startswith("data-")]
        if tag not in _VOID:
            self._skipped.append(
                skipped or tag in _AS_WRITTEN or bool({"mono", "prose"} & {*given.get("class", "").split()})
            )

    def handle_endtag(self, tag):
        if tag not in _VOID:
            self._skipped.pop()

    def handle_data(self, data):
        if not self._skipped[-1]:
            self.phrases.append(data.strip())
