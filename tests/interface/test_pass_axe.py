"""Every kind of page against axe-core's WCAG rules, and its contrast in both themes."""

from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from django.contrib.staticfiles import finders

from tests.interface.crawling import crawl
from tests.web.browser import chromium
from webapp.runs.models import Run

# What is folded away is opened first, or it would not be checked.
CHECK = """async () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  const found = [], levels = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
  for (const [theme, runOnly] of [["light", levels], ["dark", ["color-contrast", "link-in-text-block"]]]) {
    document.documentElement.dataset.theme = theme;
    const { violations } = await axe.run({ runOnly, resultTypes: ["violations"], preload: false });
    for (const { id, nodes } of violations) found.push(`${theme} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  }
  return found;
}"""


def test_every_kind_of_page_passes(chinese, site):
    pages = crawl(chinese, site)
    # The fullest page of each template, and a run that failed.
    by_size = sorted(pages.items(), key=lambda page: len(page[1].content))
    kinds = {response.templates[0].name: address for address, response in by_size}
    chosen = {*kinds.values(), Run.objects.get(status="failed").get_absolute_url()}
    repaired = Run.objects.get(author="llm").get_absolute_url()
    chosen |= {repaired, f"{repaired}attempts/1/"}
    assert len(chosen) > 25

    def answer(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            route.fulfill(path=Path(finders.find(path.removeprefix("/static/"))))
        elif route.request.is_navigation_request():
            route.fulfill(body=pages[address].content, content_type="text/html; charset=utf-8")
        else:
            route.fulfill(status=204)

    found = {}
    with chromium() as browser:
        page = browser.new_page()
        page.route("**", answer)
        page.add_init_script(AXE_SCRIPT)
        for address in sorted(chosen):
            page.goto("http://localhost/")
            if violations := page.evaluate(CHECK):
                found[address] = violations
    assert not found, "\n".join(f"{key}: {value}" for key, value in found.items())
