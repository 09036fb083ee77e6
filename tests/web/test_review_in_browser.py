"""Batch, review, rerun and compare in Chromium, against a real server."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.web.server import SMALL_MODEL


def launch_folder(page, folder):
    (folder / "第一级").mkdir(parents=True)
    (folder / "第一级/1_Double.py").write_text(SMALL_MODEL, newline="\r\n")
    (folder / "第一级/2_Typo.py").write_text(SMALL_MODEL.replace("x):", "x)"))
    for number in range(120):  # more than an upload can hold
        (folder / f"note{number}.txt").touch()
    page.get_by_role("link", name="Launch a whole folder").click()
    expect(page.get_by_label("Or a folder")).to_be_visible()  # once its script has run
    page.get_by_label("Or a folder").set_input_files(folder)
    page.get_by_role("button", name="Launch").click()
    expect(page.get_by_role("row", name="第一级/2_Typo.py")).to_contain_text("Failed")
    expect(page.locator("#batch-passed")).to_have_text("1 / 2")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert '"passed","emulator",1,1,0,"estimated"' in Path(download.value.path()).read_text()


def review(page):
    panel, text = page.locator("#review"), page.get_by_label("Comment or reason")
    page.locator("#left-6 > a").click()
    page.get_by_role("button", name="Comment on this line").click()
    expect(text).to_be_focused()
    text.fill("Should this be **three**?")
    panel.get_by_role("button", name="Comment").click()
    expect(panel.get_by_role("link", name="1_Double.py:6")).to_be_visible()
    expect(page.locator("#left-6")).to_contain_text("admin: Should this be three?")
    text.fill("Half a thought")
    panel.get_by_role("link", name="1_Double.py:6").click()
    page.wait_for_url(re.compile("#left-6$"))
    expect(text).to_have_value("Half a thought")
    text.clear()
    panel.get_by_role("button", name="Reject").click()
    expect(panel.get_by_role("alert")).to_contain_text("Give a reason")
    panel.get_by_role("button", name="Accept and archive").click()
    expect(page.locator("#review-state")).to_have_text("Accepted")
    expect(panel.get_by_role("link", name="See it in the archive")).to_be_visible()


def rerun_and_compare(page):
    page.get_by_role("link", name="Edit and rerun").click()
    editor = page.get_by_label("Model source")
    editor.fill(editor.input_value().replace("* 2", "* 3"))
    editor.press("Control+Enter")
    expect(page.locator("#verdict")).to_contain_text("Passed on the emulator.")
    page.get_by_role("link", name="Compare with parent").click()
    expect(page.locator("#cases")).to_contain_text("takes 1.00× the time")
    for group in ("model", "tilelang"):
        page.locator(f"#changes-{group}").scroll_into_view_if_needed()
        expect(page.locator(f"#changes-{group} .added").first).to_be_visible()
    expect(page.locator("#changes-model .added mark")).to_have_text(["3"])


def test_a_batch_s_run_is_reviewed_edited_and_compared(page, server, tmp_path):
    launch_folder(page, tmp_path / "suite")
    page.get_by_role("link", name="1_Double.py").click()
    review(page)
    rerun_and_compare(page)
    comparison = page.url

    page.goto(server.url + "/runs/?q=Double")
    for number in re.findall(r"/(\d+)(?=/)", comparison):
        page.get_by_label(f"#{number}").check()
    page.get_by_role("button", name="Compare two ticked runs").click()
    page.wait_for_url(comparison)
