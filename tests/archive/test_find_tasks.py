import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.archive.folders import ROW_NORM, call_tool, flat, found, hand_in, model


def test_each_way_of_asking_finds_the_same_tasks_in_pages_rest_and_mcp(curator, three):
    for query, names in [
        ({"operator": "matmul"}, ["attention"]),
        ({"operator": "aten.index_select"}, ["lookup"]),
        ({"operator": "row_norm"}, ["4_RowNorm"]),  # its model spells the operator out
        ({"operator": "look"}, []),
        ({"paradigm": "Reduction", "target": "ascend910b"}, ["4_RowNorm"]),
        ({"target": "ascend950"}, ["attention"]),
        ({"family": "gather", "origin": "imported"}, ["lookup"]),
        ({"origin": "accepted"}, []),
        ({"q": "row norm"}, ["4_RowNorm"]),
        ({"q": "DataCopyPad"}, ["4_RowNorm"]),
        ({"q": "copy_pad"}, ["4_RowNorm"]),
        ({"q": "尾块如何对齐"}, ["4_RowNorm"]),
        ({"q": "double buffering"}, ["4_RowNorm"]),  # the trace says so only in Chinese
        ({"q": "einsum", "paradigm": "IndexGather"}, []),
        ({"q": "zebra"}, []),
    ]:
        assert found(curator, **query) == names, query
        assert [task["name"] for task in call_tool(curator, "search_archive", **query)["results"]] == names
        page = curator.get("/archive/", query).text
        assert [name for name, task_id in three.items() if f"/archive/{task_id}/" in page] == names


def test_a_result_quotes_the_line_that_matched_as_text(curator):
    hand_in(curator, {"op": {"model.py": model("return x"), "notes.md": "A zebra.\r\n\r\n<b>zebra</b> and okapi\r\n"}})
    [task] = call_tool(curator, "search_archive", q="zebra okapi")["results"]
    line = {"file": "notes.md", "line": 3, "text": "<b>zebra</b> and okapi", "highlights": [[3, 8], [17, 22]]}
    assert task["passage"] == line
    page = curator.get("/archive/", {"q": "zebra okapi"}).text
    assert "&lt;b&gt;<mark>zebra</mark>" in page and "?right=notes.md#right-3" in page


def test_every_file_can_be_read(curator, three):
    task_id = three["4_RowNorm"]
    assert {file["path"] for file in call_tool(curator, "get_archived_task", id=task_id)["files"]} == set(ROW_NORM)
    for path, content in flat({task_id: ROW_NORM}).items():
        name = path.partition("/")[2]
        for base in ("/archive", "/api/v1/archive"):
            assert curator.get(f"{base}/{task_id}/files/{name}").getvalue() == content
        assert curator.get(f"/archive/{task_id}/", {"right": name}).context["panes"][1].file.name == name
        excerpt = call_tool(curator, "read_archived_file", id=task_id, path=name)
        assert excerpt["text"] == content.decode("utf-8-sig", "replace")
    assert "no such file" in call_tool(curator, "read_archived_file", id=task_id, path="../record.json")
    assert "<script>alert" not in curator.get(f"/archive/{task_id}/", {"document": "说明 copy.md"}).text


def test_pages_do_not_overlap_and_take_as_many_queries_for_many_tasks_as_for_few(curator, three):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for address in ("/archive/", "/api/v1/archive/?q=torch", f"/archive/{three['4_RowNorm']}/"):
                assert curator.get(address).status_code == 200
        return len(captured)

    hand_in(curator, {"norm": ROW_NORM | {"note": ""}})
    queries()
    few = queries()
    hand_in(curator, {f"norm{n}": {"model.py": model(f"return x.mean().rsqrt() * {n}")} for n in range(26)})
    assert queries() == few
    for query in ({}, {"q": "torch"}):
        assert len({name for page in (1, 2, 3) for name in found(curator, page=page, **query)}) == 30


def test_the_index_can_be_deleted(curator, three, home):
    shutil.rmtree(home / "archive/index")
    assert found(curator, q="DataCopyPad") == ["4_RowNorm"]


@pytest.mark.parametrize(
    ("address", "status"),
    [("?page=0", 400), (f"?page={10**30}", 400), ("?paradigm=x", 400), ("?q=%00&target=%00", 200), ("nothing/", 404),
     ("export/?id=%00", 404)],
)  # fmt: skip
def test_odd_requests_get_an_answer(curator, address, status):
    assert [curator.get(base + address).status_code for base in ("/archive/", "/api/v1/archive/")] == [status] * 2
