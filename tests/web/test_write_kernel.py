"""Attempts on the pages: reading them, sending one from the editor or the launch form, and changing the author."""

import re

import pytest
from django.test import Client

from generator import contract, workflow
from knowledge_base.access import Role
from tests.web.attempts import repaired
from tests.web.outside import judged, open_run
from tests.web.server import SMALL_MODEL, upload
from webapp.accounts.users import create_user
from webapp.candidates import attempts
from webapp.runs.files import input_files
from webapp.runs.models import Run

ENTRY, KERNEL = "model_new_tilelang.py", "class ModelNew:\n    pass\n"
HTMX = {"HX-Request": "true"}


def words(response):
    return " ".join(re.sub("<[^>]*>", " ", response.text).split())


def test_a_run_shows_its_attempts_and_what_authors_wrote_stays_text(signed_in, user):
    run = repaired(user, "<img src=x>")
    pages = [signed_in.get(f"/runs/{run.pk}/{path}") for path in ("", "attempts/1/", "attempts/2/", "kernel/")]
    assert all("<img src=x" not in page.text and "&lt;img src=x&gt;" in page.text for page in pages)
    whole, wrong, best, slower = map(words, pages)
    assert re.search("Attempt 1 failed D · precision .*Attempt 2 passed emulated best, delivered .*20.0 µs", whole)
    assert "Tokens: 12,345, of which 345 written. Calls: 4. Partly estimated." in whole
    assert "75 earned, 5 lost, 20 not checked" in whole and "Its claims are not the judge's. # &lt;" in whole
    assert "Where tail" in wrong and "--case 1:1,33" in wrong and "Matching cards" in wrong
    assert "Changes since attempt 1" in best and "reply.txt # &lt;img" in best and "<mark>" in pages[2].text
    assert "Attempt 2 was the best so far" in slower
    assert signed_in.get(f"/runs/{run.pk}/attempts/4/").status_code == 404
    assert signed_in.get(f"/runs/{run.pk}/kernel/?attempt=x").status_code == 404


def test_the_editor_adds_to_its_owners_run_and_forks_anothers(signed_in, user):
    run, colleague = judged(open_run(user), "failed"), Client()
    form = {f"file:{ENTRY}": KERNEL.replace("\n", "\r\n"), "note": "Mind the tail"}
    assert signed_in.post(f"/runs/{run.pk}/kernel/", form).url == f"/runs/{run.pk}/kernel/?attempt=2"
    assert attempts.candidate_of(run, 2) == {ENTRY: KERNEL.encode()}
    assert attempts.feedback(run, 2).note == "Mind the tail"

    colleague.force_login(create_user("colleague", Role.ENGINEER))
    answer = colleague.post(f"/runs/{run.pk}/kernel/?attempt=1", form, headers=HTMX)
    assert answer["HX-Replace-Url"] == f"/runs/{run.children.get().pk}/kernel/?attempt=1"
    assert len(attempts.feedbacks(run)) == 2


def test_a_refused_candidate_keeps_its_text(signed_in, user):
    address, form = f"/runs/{open_run(user).pk}/kernel/", {f"file:{ENTRY}": "mine = 1", "file:../up.py": "1"}
    refused = signed_in.post(address, form)
    assert refused.status_code == 400 and "leads out of" in refused.text and "mine = 1</textarea>" in refused.text
    assert signed_in.post(address, form, headers=HTMX)["HX-Retarget"] == "#errors"


def test_a_waiting_run_can_be_finished(signed_in, user):
    run = judged(open_run(user), "failed")
    assert re.search("Waiting for the next candidate.*Finish", words(signed_in.get(run.get_absolute_url())))
    signed_in.post(f"/runs/{run.pk}/finish/")
    assert Run.objects.get().status == "queued"  # for a worker to write its cards


@pytest.mark.parametrize("configured", [False, True])
def test_a_refusal_offers_the_other_authors(signed_in, make_run, monkeypatch, configured):
    if configured:
        monkeypatch.setenv("OPWRIGHT_LLM_URL", "http://model.invalid/v1")
        monkeypatch.setenv("OPWRIGHT_LLM_MODEL", "small")
    run = make_run(status="failed", verdicts=(), failure=contract.Failure("A", "unsupported", "No sort."))
    page = signed_in.get(run.get_absolute_url()).text
    assert "Write it yourself" in page
    assert ("Ask the language model" in page, "OPWRIGHT_LLM_URL" not in page) == (configured, configured)
    assert ('value="llm" disabled' in signed_in.get("/runs/new/").text) != configured
    assert signed_in.post(f"/runs/{run.pk}/ask-llm/").status_code == (302 if configured else 400)
    assert [child.author for child in run.children.all()] == ["llm"] * configured
    assert signed_in.get("/runs/?author=llm").context["runs"].paginator.count == configured


def test_the_launch_form_takes_a_candidate_weights_and_a_spec(signed_in):
    form = {"source": SMALL_MODEL, "candidate_text": KERNEL}
    refused = signed_in.post("/runs/new/", form | {"author": "compiler"})
    assert refused.status_code == 400 and KERNEL in refused.text
    beside = {"weights": upload("layer 7.safetensors", "w"), "spec": upload("op.yml", "op: {}")}
    assert signed_in.post("/runs/new/", form | beside | {"author": "outside"}).status_code == 302
    run = Run.objects.get()
    assert run.request.waits and workflow.candidate_files(run.folder, 1) == {ENTRY: KERNEL.encode()}
    assert set(input_files(run)) == {"model.py", "spec.yaml", "weights.safetensors"}
