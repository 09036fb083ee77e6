"""The ingest and export pages in Chromium, against a real server."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.knowledge.transfer import write_tree

pytestmark = pytest.mark.no_worker


def test_a_folder_is_tried_ingested_and_downloaded_again(page, server, tmp_path):
    expect.set_options(timeout=30_000)
    cards = {f"矿物/{number}.md": f"# Zircon {number}\n" for number in range(120)}
    write_tree(tmp_path / "notes", {**cards, "bad.md": b"\xff", ".git/x.md": "# Hidden"})
    page.goto(f"{server.url}/ingest/")
    page.get_by_label("A folder").set_input_files(tmp_path / "notes")
    page.get_by_label("Into folder").fill("minerals")
    page.get_by_role("button", name="Dry run").click()
    expect(page.locator("#progress")).to_contain_text(" / ")
    expect(page.locator("#report header")).to_contain_text("nothing was written")
    assert not (server.home / "knowledge/bundle/minerals").exists()
    page.get_by_role("button", name="Ingest").click()
    expect(page.locator("#report h2")).to_have_text("Done")
    expect(page.locator("#report header")).to_contain_text("120 added")
    expect(page.locator("#report tbody tr").first).to_contain_text("bad.md the file is not UTF-8", use_inner_text=True)
    assert server.get("knowledge/search/?q=zircon")["total"] == 120

    page.get_by_role("link", name="Export").click()
    page.get_by_label("Folder", exact=True).select_option("minerals")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert zipfile.ZipFile(download.value.path()).read("bundle/矿物/7.md").decode().endswith("# Zircon 7\n")
