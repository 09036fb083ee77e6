import csv
import io
import json
import stat
import zipfile

import jsonschema
import pytest
from django.test import Client
from msgspec.structs import replace

from generator import workflow
from generator.contract import Failure
from tests.web.conftest import PASSED
from tests.web.server import SMALL_MODEL, upload
from webapp.accounts.users import get_or_create_user
from webapp.batches import launching, unpacking
from webapp.batches.models import Batch
from webapp.runs import queue
from webapp.runs.models import Run

NO_INPUTS = SMALL_MODEL.partition("def get_inputs")[0]
CASES = '{"inputs": []}\n'
SUITE = {
    "level1/10_Gelu.py": "from shared import SCALE\nimport base\n" + SMALL_MODEL,
    "level1/2_Add.py": NO_INPUTS,
    "level1/2_Add.json": CASES,
    "level1/3_No_cases.py": NO_INPUTS,
    "level1/4_Typo.py": SMALL_MODEL.replace("x):", "x)").replace("\n", "\r"),
    "level1/5_模型.py": b"\xef\xbb\xbf"
    + NO_INPUTS.partition("\n\n\n")[2].replace("\n", "\r\n").encode()
    + b"get_inputs = 1",
    "level1/shared.py": "SCALE = 2\n",
    "level1/base.py": NO_INPUTS,
    "level2/deep/norm/model.py": SMALL_MODEL,
    "level2/deep/norm/norm.json": CASES,
    "level2/deep/norm/model_new_ascendc.py": SMALL_MODEL,
    "level1/answer.py": "class ModelNew: ...\ndef get_inputs(): ...\n",
    "level2/deep/norm/design/tile_level/norm.py": SMALL_MODEL,
    "plot.py": "print(1)\n",
    "README.md": "# Tasks\n",
}
LAUNCHED = {
    "level1/2_Add.py": ["2_Add.json", "2_Add.py"],
    "level1/3_No_cases.py": "It has no input function, and no 3_No_cases.json beside it.",
    "level1/4_Typo.py": ["4_Typo.py"],
    "level1/5_模型.py": ["5_模型.py"],
    "level1/10_Gelu.py": ["10_Gelu.py", "base.py", "shared.py"],
    "level2/deep/norm": ["model.py", "norm.json"],
}


def zipped(files, name="suite.zip"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return upload(name, content.getvalue())


def launch(api, files, **form):
    return api.post("/api/v1/batches/", {"tasks": zipped(files), **form})


def launched():
    entries = Batch.objects.latest("id").entries.all()
    return {each.path: each.problem or workflow.files_under(each.run.folder / "input") for each in entries}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@pytest.mark.parametrize(
    "files",
    [
        SUITE,
        {f"suite/{path}": text for path, text in SUITE.items()}
        | {"__MACOSX/suite/._a.py": SMALL_MODEL, "suite/.DS_Store": ""},
        {path.replace("/", "\\"): text for path, text in SUITE.items()},
    ],
    ids=["plain", "macos", "windows"],
)
def test_a_zip_s_tasks_are_found_in_order_each_with_its_own_files(api, home, files):
    batch = launch(api, files, executor="npu", no_knowledge=True).json()
    assert list(launched().items()) == list(LAUNCHED.items())
    assert (batch["name"], batch["ignored"], batch["statuses"]) == (
        "suite",
        ["level1/answer.py", "plot.py"],
        {"not_launched": 1, "queued": 5},
    )
    assert [run.name for run in queue.queued()] == ["2_Add", "4_Typo", "5_模型", "10_Gelu", "norm"]
    assert {(run.executor, run.request.use_knowledge) for run in Run.objects.all()} == {("npu", False)}
    assert not list(home.glob("runs/.new-*"))


def test_the_command_finds_the_same_in_a_folder_and_follows_no_link(opwright, tmp_path):
    folder = write(tmp_path / "my suite", SUITE)
    (folder / "level1/6_Link.py").symlink_to(write(tmp_path, {"private.py": SMALL_MODEL}) / "private.py")
    opwright("token", "create", "ann")
    done = opwright("bench", "my suite", "--queue", "--user", "ann", "--format", "json")
    batch = json.loads(done.stdout)
    rows = {row["task"]: row for row in batch["rows"]}
    assert "symbolic link" in rows.pop("level1/6_Link.py")["failure"]
    assert (done.returncode, batch["name"], batch["owner"], list(rows)) == (1, "my suite", "ann", list(LAUNCHED))


def test_a_model_py_among_other_tasks_takes_only_what_it_needs(api):
    launch(api, {"model.py": SMALL_MODEL, "other.py": SMALL_MODEL, "more/model.py": SMALL_MODEL, "more/a.txt": ""})
    assert launched() == {"model.py": ["model.py"], "more": ["a.txt", "model.py"], "other.py": ["other.py"]}
    launch(api, {"wrapper/model.py": SMALL_MODEL, "wrapper/a.txt": ""})
    assert (launched(), Run.objects.latest("id").name) == ({"suite": ["a.txt", "model.py"]}, "suite")


def test_a_bad_task_is_reported_and_the_others_are_launched(api, home):
    link = zipfile.ZipInfo("linked.json")
    link.external_attr = stat.S_IFLNK << 16
    files = {"good.py": SMALL_MODEL, "big.py": SMALL_MODEL + "#" * 2**20, "../out.py": SMALL_MODEL}
    launch(api, files | {"linked.py": SMALL_MODEL, link: "elsewhere.json", "good.py/inside.py": SMALL_MODEL})
    assert launched() == {
        "../out.py": "It was not read: the path leads out of the bundle.",
        "big.py": "big.py is larger than the limit of 1 MiB for a model.",
        "good.py": ["good.py"],
        "good.py/inside.py": "It was not read: another file has the same name.",
        "linked.py": "linked.json was not read: it is a symbolic link, which is never followed.",
    }
    assert not list(home.rglob("out.py"))


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        (upload("model.py"), "model.py is not a zip"),
        (zipped({"plot.py": "print(1)"}), "No task was found"),
        (zipped({f"{number}.py": SMALL_MODEL for number in range(3)}), "at most 2"),
        (zipped({f"{number}.txt": "" for number in range(5)}), "at most 4 files"),
        (zipped({"a.py": SMALL_MODEL, "zeros.bin": bytes(2**25)}), "would unpack"),
    ],
)
def test_what_cannot_be_a_batch_launches_nothing(signed_in, monkeypatch, tasks, words):
    monkeypatch.setattr(launching, "MAX_TASKS", 2)
    monkeypatch.setattr(unpacking, "MAX_FILES", 4)
    response = signed_in.post("/batches/new/", {"tasks": tasks, "name": "mine"})
    assert response.status_code == 400 and words in response.text and 'value="mine"' in response.text
    assert not Batch.objects.exists() and not Run.objects.exists()


def test_a_single_run_goes_ahead_and_only_the_owner_cancels_the_batch(api, make_run):
    batch = launch(api, SUITE).json()
    single = api.post("/api/v1/runs/", {"model": upload("mine.py")}).json()
    assert queue.queued().first().pk == single["id"]
    Run.objects.get(name="norm").record(make_run().result)
    colleague = Client()
    colleague.force_login(get_or_create_user("colleague"))
    assert colleague.post(f"/batches/{batch['id']}/cancel/").status_code == 403
    cancelled = api.post(f"/api/v1/batches/{batch['id']}/cancel/").json()
    assert (cancelled["finished"], cancelled["statuses"]) == (True, {"cancelled": 4, "not_launched": 1, "passed": 1})
    assert [run.pk for run in queue.queued()] == [single["id"]]


def test_a_cancelled_batch_resumes_whole_and_in_order(api, signed_in, make_run):
    address = f"/batches/{launch(api, SUITE).json()['id']}/"
    Run.objects.get(name="norm").record(make_run().result)
    order = [run.pk for run in queue.queued()]
    signed_in.post(f"{address}cancel/")
    assert "Resume 4 runs" in signed_in.get(address).text
    assert api.post(f"/api/v1{address}resume/").json()["statuses"] == {"not_launched": 1, "passed": 1, "queued": 4}
    assert [run.pk for run in queue.queued()] == order and "batch-resume" not in signed_in.get(address).text


@pytest.fixture
def measured(user, make_run):
    def case(reference_us):
        return replace(PASSED, timing=replace(PASSED.timing, method="device", reference_us=reference_us))

    batch = Batch.objects.create(name="on | device", owner=user, target="ascend950", executor="npu")
    failure = Failure("A", "unsupported", "@SUM(1);=2 | <b>`no`</b>\nThe second line.")
    batch.entries.create(path="fast.py", run=make_run(verdicts=[case(50.0)]))
    batch.entries.create(path="slow.py", run=make_run(verdicts=[case(8.0)]))
    batch.entries.create(path='=cmd|"模型".py', run=make_run(status="failed", verdicts=[case(999.0)], failure=failure))
    batch.entries.create(path="gone.py")
    return f"/api/v1/batches/{batch.pk}/"


def test_the_totals_count_only_the_speed_of_tasks_that_passed(api, signed_in, measured):
    batch = api.get(measured).json()
    totals = batch["totals"]
    assert (totals["timing_method"], totals["speedup"], totals["roofline_ratio"]) == ("device", 1.6, 1.25)
    assert totals["speedups_reaching"] == {"0.6": 2, "0.8": 1, "1.0": 1}
    assert api.get("/api/v1/batches/").json()["results"][0]["statuses"] == {"failed": 1, "passed": 2, "pruned": 1}
    page = signed_in.get(measured.removeprefix("/api/v1")).text
    assert "Measured time" in page and "4.00×" in page and "<b>`no" not in page and "every 2s" not in page
    described = api.get("/api/v1/schema/").json()["paths"]["/api/v1/batches/{id}/"]["get"]["responses"]["200"]
    jsonschema.validate(batch, described["content"]["application/json"]["schema"])


def test_the_downloads_keep_text_as_text(api, measured):
    fast, _, failed, _ = csv.DictReader(io.StringIO(api.get(measured + "summary.csv").content.decode("utf-8-sig")))
    assert (fast["timing"], fast["geomean_us"], fast["speedup"]) == ("measured", "12.5", "4.0")
    assert (failed["task"], failed["speedup"]) == ('\'=cmd|"模型".py', "")
    assert failed["failure"] == "'@SUM(1);'=2 | <b>`no`</b>"
    markdown = api.get(measured + "summary.md").text
    assert "| 12.50 (measured) | 1.25× | 4.00× |" in markdown and "- At least 0.8×: 1 of 2" in markdown
    assert r"`` @SUM(1);=2 \| <b>`no`</b> ``" in markdown


def test_batch_pages_take_the_same_queries_however_many_there_are(api, signed_in, count_queries):
    def queries(size):
        number = launch(api, {f"{n}.py": SMALL_MODEL for n in range(size)}).json()["id"]
        pages = ["/batches/", f"/batches/{number}/", f"/runs/?batch={number}"]
        return [(count_queries(signed_in, page), count_queries(api, f"/api/v1{page}")) for page in pages]

    assert queries(1) == queries(12)
