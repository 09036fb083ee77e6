import html
import re

import pytest

from tests.web.server import SMALL_MODEL, upload
from webapp.runs.models import Run

WINDOWS_MODEL = b"\xef\xbb\xbf" + ("\n# </textarea> 模型\n" + SMALL_MODEL).replace("\n", "\r\n").encode()
FILES = {"3_Add.py": WINDOWS_MODEL, "3_Add.json": b'{"inputs": []}\r\n', "helper.py": b"A = 1", "table.bin": b"\0\xff"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def parent(api):
    model, *beside = (upload(*file) for file in FILES.items())
    created = api.post("/api/v1/runs/", {"model": model, "files": beside, "executor": "npu", "no_knowledge": True})
    run = Run.objects.get(pk=created.json()["id"])
    before = contents(run.folder)
    yield run
    assert contents(run.folder) == before


def as_shown(client, run):
    """The form as a browser would send it back untouched."""
    page = client.get(f"/runs/{run.pk}/rerun/").text
    areas = re.findall(r'(?s)<textarea name="(\w+)"[^>]*>\n(.*?)</textarea>', page)
    form = {name: re.sub(r"\r?\n", "\r\n", html.unescape(text)) for name, text in areas}
    form |= dict(re.findall(r'<select name="(\w+)"[^>]*>.*?<option selected>(\w+)', page))
    form |= dict.fromkeys(re.findall(r'name="(full_size|no_knowledge)" checked', page), "on")
    return form | {"name": re.search(r'name="name" value="(.*?)"', page)[1]}


def test_an_untouched_form_repeats_the_run_byte_for_byte_and_links_the_two(signed_in, parent):
    response = signed_in.post(f"/runs/{parent.pk}/rerun/", as_shown(signed_in, parent))
    child = parent.children.get()
    assert response.headers["Location"] == child.get_absolute_url()
    assert (contents(child.folder / "input"), child.request) == (FILES, parent.request)
    assert f'href="/runs/{parent.pk}/compare/{child.pk}/"' in signed_in.get(child.get_absolute_url()).text
    assert f'href="/runs/{child.pk}/">#{child.pk}' in signed_in.get(parent.get_absolute_url()).text


def test_an_edit_shows_as_its_own_lines_and_nothing_else(signed_in, api, parent):
    form = as_shown(signed_in, parent)
    form |= {"source": form["source"].replace("* 2", "* 3"), "cases_text": "{}\r\n", "remove": "table.bin"}
    del form["no_knowledge"]
    signed_in.post(f"/runs/{parent.pk}/rerun/", form | {"files": upload("helper.py", "A = 2")})
    child = parent.children.get()
    assert (child.request.use_knowledge, child.request.cases_file, child.executor) == (True, None, "npu")
    given = contents(child.folder / "input")
    assert (set(given), given["3_Add.json"], given["helper.py"]) == (set(FILES) - {"table.bin"}, b"{}\n", b"A = 2")
    diff = api.get(f"/api/v1/runs/{parent.pk}/compare/{child.pk}/files/3_Add.py").json()["diff"]
    assert [line[:2] for line in diff.splitlines() if line[0] != " "] == ["-8", "+8"]


def test_an_error_loses_nothing_that_was_typed(signed_in, parent):
    form = {"source": "# mine\r\n", "cases_text": "[1]", "name": "n" * 101, "remove": "helper.py", "full_size": "on"}
    response = signed_in.post(f"/runs/{parent.pk}/rerun/", form)
    assert response.status_code == 400
    for kept in ("# mine\r\n</textarea>", "[1]</textarea>", "n" * 101, '"helper.py" checked', '"full_size" checked'):
        assert kept in response.text
    assert '"no_knowledge" checked' not in response.text and not parent.children.exists()


def test_rest_changes_only_what_it_is_given(api, parent):
    form = {"model": upload("other.py", "# new"), "cases": upload("few.jsonl", "{}"), "full_size": True}
    child = api.post(f"/api/v1/runs/{parent.pk}/rerun/", form).json()
    changed = {key: value for key, value in child["request"].items() if value != parent.request_json[key]}
    assert (child["parent"], changed) == (parent.pk, {"cases_file": "few.jsonl", "full_size": True})
    assert contents(parent.children.get().folder / "input") == FILES | {"3_Add.py": b"# new", "few.jsonl": b"{}"}
    assert (
        api.post(f"/api/v1/runs/{child['id']}/rerun/", {"remove": "few.jsonl"}).json()["request"]["cases_file"] is None
    )
    assert api.generic("POST", f"/api/v1/runs/{parent.pk}/rerun/").json()["request"] == parent.request_json


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"remove": "3_Add.py"}, "remove"),
        ({"remove": "../state/run.json"}, "remove"),
        ({"model": upload("a.py"), "files": upload("3_Add.py")}, "files"),
        ({"cases": upload("3_Add.py")}, "files"),
        ({"case": upload("a.json")}, "case"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(api, parent, form, field):
    assert list(api.post(f"/api/v1/runs/{parent.pk}/rerun/", form).json()["errors"]) == [field]


def test_a_model_in_another_encoding_is_repeated_whole_or_not_at_all(signed_in, api):
    model = ("# coding: gbk\n# 模型\n" + SMALL_MODEL).encode("gbk")
    run = Run.objects.get(pk=api.post("/api/v1/runs/", {"model": upload("a.py", model)}).json()["id"])
    form = as_shown(signed_in, run)
    assert "is not UTF-8" in signed_in.post(f"/runs/{run.pk}/rerun/", form | {"source": form["source"] + "#"}).text
    signed_in.post(f"/runs/{run.pk}/rerun/", form)
    assert contents(run.children.get().folder / "input") == {"a.py": model}


@pytest.mark.parametrize(("text", "is_offered"), [('{"inputs": []}', True), ('{"scale": 2}', False)])
def test_a_task_folder_s_case_file_can_be_edited_whatever_its_name(signed_in, api, text, is_offered):
    created = api.post("/api/v1/runs/", {"model": upload("model.py"), "files": upload("Norm.json", text)}).json()
    assert ("cases_text" in as_shown(signed_in, Run.objects.get(pk=created["id"]))) == is_offered
