"""Launching, reviewing and curating in Chromium without a mouse, against a real server."""

import re

from playwright.sync_api import expect

from tests.web.server import SMALL_MODEL

DRAFT = "---\ntype: Runbook\ntitle: Pad the tail\nstatus: draft\n---\nCopy it with its real length.\n"


def tab_to(page, control, key="Tab"):
    """Every stop on the way has to show that it has the focus."""
    expect(control).to_be_visible()
    look = "wanted => [document.activeElement === wanted, getComputedStyle(document.activeElement).outlineStyle]"
    for _ in range(80):
        page.keyboard.press(key)
        has_arrived, outline = control.evaluate(look)  # found anew, since a live page redraws it
        assert outline != "none", page.evaluate("document.activeElement.outerHTML.slice(0, 200)")
        if has_arrived:
            return
    raise AssertionError(f"{key} does not reach {control}")


def press(page, control, key="Tab"):
    tab_to(page, control, key)
    page.keyboard.press("Enter")


def test_launch_review_and_curate(page, server):
    press(page, page.get_by_role("link", name="Skip to content"))
    tab_to(page, page.get_by_label("Model source"))
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(f"import time\ntime.sleep(1)\n{SMALL_MODEL}")  # It must outlast the tabbing.
    press(page, page.get_by_role("button", name="Launch"))
    page.wait_for_url(re.compile(r"/runs/\d+/$"))

    tab_to(page, page.locator("#phase-7-summary"))
    expect(page.locator("#announcer")).to_contain_text("Passed on the emulator.")
    expect(page.locator("#phase-7-summary")).to_be_focused()  # through every redraw, and the reload at the end
    tab_to(page, page.get_by_label("Comment or reason"))
    page.keyboard.type("no gaps? n/a")  # which holds every shortcut
    press(page, page.get_by_role("button", name="Accept and archive"))
    expect(page.locator("#announcer")).to_have_text("Accepted")
    expect(page.locator("#review:focus-within")).to_contain_text("no gaps? n/a")

    page.goto(server.url + "/curation/new/")
    tab_to(page, page.get_by_label("Id", exact=True))
    page.keyboard.type("notes/tail")
    tab_to(page, page.get_by_label("Markdown"))
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(DRAFT)
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/curation/review/notes/tail/")
    page.keyboard.type("gc")
    page.wait_for_url("**/curation/")
    page.keyboard.type("/tail\n")
    page.wait_for_url("**q=tail")
    press(page, page.get_by_role("button", name="Approve"))
    expect(page.get_by_role("status")).to_have_text("Approved notes/tail.")


def test_the_menu_and_the_list_of_shortcuts(page):
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"g\s+a\s*Archive"))
    tab_to(page, page.get_by_label("Use single-key shortcuts"))
    page.keyboard.press("Space")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_hidden()

    press(page, page.get_by_role("button", name="Account"))
    with page.expect_response("**/preferences/"):
        press(page, page.get_by_role("button", name="Dark"))
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
    press(page, page.get_by_role("button", name="简体中文"), "Shift+Tab")
    expect(page.locator("h1")).to_have_text("新建运行")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
