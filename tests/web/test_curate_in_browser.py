"""A curator's day in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from knowledge_base.library import Library
from tests.web.server import wait_for

pytestmark = pytest.mark.no_worker


def test_the_queue_an_edit_conflict_a_revert_and_the_admin(page, server):
    library, first = Library(server.home / "knowledge"), page
    (library.bundle.root / "zoo").mkdir()
    for name in ("alpha", "beta", "gamma"):
        path = library.bundle.path(f"zoo/{name}")
        path.write_text(f"---\ntype: Note\ntitle: Zoo {name}\nstatus: draft\n---\nOne.\n\nTwo.\n\nThree.\n")
    wait_for(lambda: "zoo/gamma" in library.snapshot().by_id)
    first.goto(f"{server.url}/curation/?q=zoo")
    first.locator(".queued-card", has_text="zoo/gamma").get_by_role("button", name="Approve").click()
    expect(first.get_by_role("status")).to_have_text("Approved zoo/gamma.")
    first.get_by_label("All on this page").check()
    first.get_by_label("Decision").select_option("reject")
    first.get_by_label("Reason").fill("Not about kernels")
    first.keyboard.press("Enter")
    expect(first.get_by_role("status")).to_have_text("Rejected 2 cards.")

    approved, second = path.read_text(), first.context.new_page()
    for page, old, new in ((first, "One.", "**First.**"), (second, "Three.", "**Last.**")):
        page.goto(f"{server.url}/curation/edit/zoo/gamma/")
        page.get_by_label("Markdown").fill(approved.replace(old, new))
        expect(page.locator("#preview strong")).to_have_text(new.strip("*"))
    first.get_by_label("Markdown").press("Control+Enter")
    expect(first.get_by_role("status")).to_have_text("Saved zoo/gamma.")
    second.get_by_role("button", name="Save").click()
    expect(second.get_by_role("alert")).to_contain_text("was changed after you opened it")
    expect(second.locator("#theirs .added")).to_contain_text("**First.**")
    expect(second.get_by_label("Markdown")).to_have_value(approved.replace("Three.", "**Last.**"))
    second.get_by_role("button", name="Combine both").click()
    expect(second.locator("#preview strong")).to_have_text(["First.", "Last."])
    second.get_by_role("button", name="Save").click()

    second.get_by_role("link", name="History").click()
    second.locator(".revision", has_text="Approved").get_by_role("button", name="Revert to this").click()
    expect(second.get_by_role("status")).to_have_text("Reverted zoo/gamma.")
    assert path.read_text() == approved

    first.context.add_cookies([{"name": "opwright_theme", "value": "dark", "url": server.url}])
    first.goto(f"{server.url}/admin/accounts/token/")
    expect(first.locator("#result_list")).to_contain_text("engineer")
    expect(first.locator("html")).to_have_attribute("data-theme", "dark")


def test_every_row_of_a_long_queue_comes_to_show_its_diff(page, server):
    library = Library(server.home / "knowledge")
    for number in range(6):
        library.bundle.path(f"pond{number}").write_text("---\ntitle: Pond\n---\nOld.\n")
        proposal = f"---\ntitle: Pond\nstatus: draft\namends: pond{number}\n---\nNew.\n"
        library.bundle.path(f"pond{number}-change").write_text(proposal)
    wait_for(lambda: "pond5-change" in library.snapshot().by_id)
    page.goto(f"{server.url}/curation/?q=pond")
    expect(page.locator(".queued-card .diff .added", has_text="New.")).to_have_count(6)
    page.locator(".queued-card").last.get_by_role("button", name="Approve").click()
    expect(page.locator(".queued-card")).to_have_count(5)
