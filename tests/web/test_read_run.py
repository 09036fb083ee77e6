import re
import shutil
from typing import get_args

from django.utils.html import strip_tags
from msgspec.structs import replace

from generator.contract import CardNote, CaseVerdict, Failure, FailureKind, PhaseRecord
from tests.web.conftest import PASSED, TASK_FILES
from webapp.runs import lifecycle
from webapp.runs.wording import FAILURES

KERNEL = "kernel/op_kernel/double_f32.asc"


def page(client, run, query=""):
    response = client.get(run.get_absolute_url() + query)
    assert response.status_code == 200
    return response.text


def line(html, anchor):
    return strip_tags(re.search(f'<li id="{anchor}">.*?<code>(.*?)</code>', html)[1])


def test_a_pass_says_first_what_it_does_not_prove(signed_in, make_run):
    reduced = replace(PASSED, name="2", reduced_to="x: float32[8, 100]")
    html = page(signed_in, make_run(verdicts=[PASSED, reduced], unseen=[replace(PASSED, name="1.1")]))
    verdict = html[: html.index('id="phases"')]
    for words in ("Passed on the emulator", "all 2 cases", "not run on an NPU", "estimates", "eval mode", "1 reduced"):
        assert words in verdict
    assert "with reduced sizes" in verdict
    assert "with reduced sizes" in signed_in.get("/runs/").text
    assert strip_tags(html).count("reduced · 12.5 µs") == 1
    row = strip_tags(re.search(r'<tr id="case-1.1">.*?</tr>', html, re.S)[0])
    assert " ".join(row.split()).endswith("1.0e-08 / 2.0e-07 3.0e-07 / 4.0e-06 5.0e-08, 6.0e-06 12.5 µs 10.0 µs memory")


def test_a_failure_opens_its_phase_and_links_to_its_line(signed_in, make_run):
    failure = Failure("A", "out_of_bounds", "A store passes the end of y.", "2", f"{KERNEL}:4")
    phases = [PhaseRecord(3, "Design", "passed", 1.25), PhaseRecord(4, "Generate", "failed", 0.5)]
    verdicts = [PASSED, CaseVerdict("2", "x: float32[7]", "failed", failure=failure)]
    run = make_run(status="failed", verdicts=verdicts, failure=failure, phases=phases)
    html = page(signed_in, run)
    assert re.findall(r'<details id="phase-(\d)"[^>]* open>', html) == ["4"]
    assert "The log of Generate." in html
    assert html.index('id="case-2"') < html.index('id="case-1"')
    query, anchor = re.search(f'href="([^"#]*)#([^"]*)">{KERNEL}:4<', html).groups()
    assert line(page(signed_in, run, query), anchor) == "void double_f32() {}"


def test_a_task_that_did_not_load_still_shows_its_line(signed_in, make_run):
    failure = Failure("A", "syntax", "invalid syntax", place="model.py:4")
    html = page(signed_in, make_run(status="failed", verdicts=[], files={}, failure=failure))
    assert 'href="?left=model.py#left-4"' in html
    assert line(html, "left-4") == "class Model(torch.nn.Module):"


def test_any_two_files_go_side_by_side(signed_in, make_run):
    run = make_run()
    html = page(signed_in, run)
    assert (line(html, "left-1"), line(html, "right-3")) == ("import torch", "   three */")
    html = page(signed_in, run, "?left=design/ir.txt&right=design/tile_level/double.py")
    assert (line(html, "left-1"), line(html, "right-1")) == ("stage 0: map", "TILE = 4096")
    assert line(page(signed_in, run, "?left=../state/run.json"), "left-1") == "import torch"


def test_documents_are_rendered_with_the_trace_first(signed_in, make_run):
    run = make_run()
    assert "<strong>passed</strong>" in page(signed_in, run)
    assert re.search('href="[?]right=design%2Fir.txt#code"[^>]*>the IR', page(signed_in, run, "?document=docs/PLAN.md"))


def test_cards_are_links(signed_in, make_run):
    notes = [CardNote("tiling/tails", "Unaligned tails", "stable", "human-reviewed", "")]
    html = page(signed_in, make_run(notes=notes, cards_written=["learned/elementwise"]))
    assert '<a href="/cards/tiling/tails/">Unaligned tails</a>' in html
    assert 'href="/cards/learned/elementwise/"' in html


def test_submitted_text_stays_text(signed_in, make_run):
    markup = "<script>alert(1)</script>"
    failure = Failure("A", "model_error", markup, markup, markup)
    files = TASK_FILES | {"model.py": markup, "trace.md": markup, "<img src=x>.py": ""}
    verdicts = [CaseVerdict("1", markup, "failed", failure=failure)]
    phases = [PhaseRecord(0, markup, "failed", summary=markup)]
    run = make_run(markup, "failed", verdicts, files=files, failure=failure, phases=phases)
    for html in (page(signed_in, run), signed_in.get("/runs/").text):
        assert "<script>" not in html
        assert "<img src=x>" not in html
    assert signed_in.get(f"/runs/{run.pk}/files/model.py").headers["Content-Type"].startswith("text/plain")


def test_progress_is_sent_only_when_it_has_changed(signed_in, make_run):
    run = make_run(status="running", verdicts=[])
    address = re.search(r'id="progress"[^>]* hx-get="([^"]*)"', page(signed_in, run))[1]
    assert signed_in.get(address).status_code == 204
    lifecycle.record_phase(run, PhaseRecord(4, "Generate", "running", summary="3 of 10 cases"))
    assert "3 of 10 cases" in signed_in.get(address).text
    lifecycle.abort(run, "internal", "The disk is full.")
    assert signed_in.get(address).headers["HX-Refresh"] == "true"
    assert "/progress/" not in page(signed_in, run)


def test_a_queued_run_says_what_it_waits_for(signed_in, make_run):
    assert "Waiting for a worker: none is online" in page(signed_in, make_run(status="queued", verdicts=[], files={}))


def test_a_run_whose_folder_was_removed_says_so(signed_in, make_run):
    run = make_run()
    shutil.rmtree(run.folder)
    response = signed_in.get(run.get_absolute_url())
    assert response.status_code == 404
    assert "has been removed" in response.text


def test_every_kind_of_failure_has_plain_words():
    assert set(FAILURES) == set(get_args(FailureKind))
