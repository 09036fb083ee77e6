"""The main job in Chromium, against a real server."""

import re
import zipfile

from playwright.sync_api import expect

from tests.web.server import SMALL_MODEL


def launch_example(page):
    page.get_by_role("link", name="RMS norm").click()
    page.wait_for_url("**/?example=rms_norm")
    page.get_by_label("Model source").press("Control+Enter")
    page.wait_for_url(re.compile(r"/runs/\d+/$"))


def test_a_run_writes_a_card_that_the_next_run_reads(page):
    launch_example(page)
    expect(page.locator("#verdict")).to_contain_text("Running.")
    expect(page.locator("#verdict h2")).to_contain_text(re.compile("Passed|Failed|Errored"))
    expect(page.locator("#verdict")).to_contain_text("Passed on the emulator.", timeout=1000)
    expect(page.locator(".phase.passed")).to_have_count(8)
    run_address = page.url

    page.get_by_label("Stage on the left").get_by_role("link", name="TileLang").click()
    expect(page.locator("#code .source").first).to_contain_text("tilelang")
    page.get_by_label("File on the left").select_option("design/ir.txt")
    expect(page.locator("#code").get_by_role("link", name="Raw").first).to_have_attribute("href", re.compile("ir.txt$"))
    expect(page.locator("#code .source").last).to_contain_text("__global__")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download task folder").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert any(name.endswith("/model_new_tilelang.py") for name in archive.namelist())

    card = page.locator("#cards-written a").first
    card_address = card.get_attribute("href")
    card.click()
    expect(page.locator("main h1").first).to_contain_text(re.compile("normali", re.I))
    expect(page.locator(f'main a[href="/{run_address.split("/", 3)[3]}"]').first).to_be_visible()

    page.get_by_role("link", name="New run").click()
    launch_example(page)
    expect(page.locator(f'#cards-used a[href="{card_address}"]')).to_be_visible()


def test_an_error_keeps_the_chosen_files_and_a_failure_leads_to_its_line(page, tmp_path):
    (tmp_path / "broken.py").write_text(SMALL_MODEL.replace("x):", "x)"))
    page.get_by_label("Upload the model").set_input_files(tmp_path / "broken.py")
    expect(page.get_by_label("Model source")).to_have_value((tmp_path / "broken.py").read_text())
    page.get_by_label("Files beside the model").set_input_files(tmp_path / "broken.py")
    page.get_by_role("button", name="Launch").click()
    expect(page.get_by_role("alert")).to_contain_text("Two files are named broken.py")

    page.get_by_label("Files beside the model").set_input_files([])
    page.get_by_role("button", name="Launch").click()
    expect(page.locator("#verdict")).to_contain_text("Failed.")
    page.locator("#verdict").get_by_role("link", name="broken.py:5").click()
    expect(page.locator("li:target")).to_contain_text("def forward(self, x)")
    expect(page.locator("li:target")).to_be_in_viewport()


def test_a_kernel_is_edited_fails_is_fixed_and_passes(page, server):
    page.goto(server.url + "/runs/1/")
    page.get_by_role("link", name="Edit the kernel").click()
    page.get_by_role("button", name="model_new_tilelang.py").click()
    editor, feedback = page.get_by_role("textbox", name="model_new_tilelang.py"), page.locator("#feedback")
    right = editor.input_value()
    editor.press("Control+End")
    page.keyboard.type("if True:\n")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("mistake")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.get_by_label("What you changed")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(feedback).to_contain_text("NameError")
    expect(editor).to_have_value(right + "if True:\n    mistake")

    feedback.get_by_role("link", name="model_new_tilelang.py:").click()
    page.keyboard.type("    pass")  # over the line, which is selected
    page.keyboard.press("Control+Enter")
    expect(feedback).to_contain_text(re.compile(r"Attempt 2.*Passed on the emulator", re.DOTALL))
    page.locator("h1").get_by_role("link").click()
    expect(page.locator("#review")).to_be_visible()  # The page reloads once more, when the run ends.
    row = page.locator("#attempts").get_by_role("row", name="Attempt 2")
    expect(row).to_contain_text("best, delivered")
    row.get_by_role("link", name="+1 -1 lines").click()
    expect(page.locator("#changes .added")).to_contain_text("pass")
