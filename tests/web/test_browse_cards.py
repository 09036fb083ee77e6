"""The knowledge pages in Chromium, against a real server."""

import json

import pytest
from playwright.sync_api import expect

from tests.web.server import wait_for

pytestmark = pytest.mark.no_worker

MARKUP = '<img src=/x onerror="window.ran=1"><script>window.ran=1</script></title></textarea><svg onload=window.ran=1>'


def save(server, card_id, body, **fields):
    path = server.home / "knowledge/bundle" / f"{card_id}.md"
    server.get("knowledge/discover/")
    path.write_text(f"---\n{json.dumps({'type': 'Runbook', **fields})}\n---\n{body}\n")
    wait_for(lambda: server.get(f"knowledge/search/?scope={card_id}")["total"], seconds=20)


def test_search_read_follow_and_report(page, server):
    expect.set_options(timeout=20_000)
    save(
        server,
        "olivine",
        "## Cause\n\n[Tiles](guides/matmul.md)\n\n## Fix\n\nCool it.",
        title="Olivine",
        platforms="a2",
    )
    page.goto(f"{server.url}/cards/")
    page.get_by_label("Search the cards").fill("olivine")
    expect(page.locator(".card-title mark")).to_have_text("Olivine")
    page.get_by_label("Platform").select_option("950")
    expect(page.locator("#results")).to_contain_text("Nothing known.")
    page.get_by_label("Platform").select_option("a2")
    page.get_by_role("link", name="Olivine").click()
    page.get_by_label("Sections").get_by_role("link", name="Fix").click()
    expect(page.locator("h2:target")).to_have_text("Fix")
    page.get_by_role("button", name="Did not help").click()
    expect(page.get_by_role("button", name="Did not help")).to_have_text("Did not help 1")
    expect(page.locator("#card-use")).to_contain_text("Used 1 time")
    page.locator(".card-picture a", has_text="linked from this card").locator("text").first.click()
    page.wait_for_url("**/cards/guides/matmul/")


def test_html_in_a_card_stays_text_on_every_page(page, server):
    expect.set_options(timeout=20_000)
    body = f"## Fix {MARKUP}\n\njadeite {MARKUP} [a](javascript:window.ran=1) [b](jadeite2.md)\n\n{MARKUP}"
    fields = dict.fromkeys(("description", "type", "tags", "platforms", "cann_versions", "resource"), MARKUP)
    for card_id in ("jadeite", "jadeite2"):
        save(server, card_id, body, title=f"<b>jadeite</b> {MARKUP}", **fields)

    def check():
        expect(page.locator("main")).to_contain_text("<script>window.ran=1</script>")
        assert page.locator("main :is(script, img, b, [onload], [onerror], [href^=javascript])").count() == 0
        assert page.evaluate("window.ran") is None

    for address in ("cards/jadeite/", "cards/?q=jadeite", "knowledge/overview/"):
        page.goto(f"{server.url}/{address}")
        check()
    for tab, label, button in [("Preflight", "Task, model or log", "Find what"), ("Grep", "Pattern", "Find lines")]:
        page.get_by_role("link", name=tab, exact=True).click()
        page.get_by_label(label).fill("jadeite")
        page.get_by_role("button", name=button).click()
        expect(page.locator("#results")).to_contain_text("<b>jadeite</b>")
        check()
