import pytest
from playwright.sync_api import expect

from tests.archive.folders import THREE, write

pytestmark = pytest.mark.no_worker


def test_a_new_servers_example_is_offered_a_shipped_task(server, page):
    page.goto(server.url + "/runs/1/")
    expect(page.locator("#similar")).to_contain_text("silu, mul")
    page.locator("#similar").get_by_role("link", name="clamped_swiglu").click()
    expect(page.locator("h1").first).to_have_text("clamped_swiglu Passed on the emulator")


def test_a_curator_imports_a_folder_then_finds_reads_and_withdraws_a_task(server, page, tmp_path):
    page.goto(server.url + "/archive/import/")
    page.get_by_label("A task folder").set_input_files(write(tmp_path / "tasks", THREE))
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#report")).to_contain_text("3 added")

    page.goto(server.url + "/archive/")
    page.get_by_role("searchbox").fill("尾块 DataCopyPad")
    expect(page.locator("#tasks .name").first).to_have_text("4_RowNorm")
    page.get_by_role("link", name="4_RowNorm").click()
    expect(page.locator("h1").first).to_contain_text("Not verified here")
    expect(page.locator("#claims")).to_contain_text("1.85x")
    expect(page.locator("#code")).to_contain_text("DataCopyPad")
    page.get_by_label("File on the right").select_option("times.csv")
    expect(page.locator("#code")).to_contain_text("0.370")

    page.get_by_text("Withdraw this task").click()
    page.get_by_label("Reason").fill("Wrong on tails.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Reinstate")).to_be_visible()
