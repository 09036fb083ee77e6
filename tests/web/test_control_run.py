from webapp.accounts.users import get_or_create_user


def test_the_page_offers_cancel_and_then_resume(signed_in, make_run):
    run = make_run(status="queued", verdicts=[], files={})
    address = run.get_absolute_url()
    page = signed_in.get(address).text
    assert f"{address}cancel/" in page and f"{address}resume/" not in page
    page = signed_in.post(f"{address}cancel/", follow=True).text
    assert "Cancelled." in page and f"{address}resume/" in page and f"{address}cancel/" not in page
    assert "Waiting for a worker" in signed_in.post(f"{address}resume/", follow=True).text


def test_rest_cancels_and_resumes_and_says_what_a_run_waits_for(api, make_run):
    address = f"/api/v1/runs/{make_run(status='queued', verdicts=[], files={}).pk}/"
    assert api.post(f"{address}resume/").status_code == 409
    cancelled, resumed = api.post(f"{address}cancel/").json(), api.post(f"{address}resume/").json()
    assert (cancelled["status"], cancelled["waiting_for"], resumed["status"]) == ("cancelled", None, "queued")
    assert resumed["waiting_for"].startswith("Waiting for a worker")


def test_a_button_that_comes_too_late_or_from_somebody_else_says_so(signed_in, make_run):
    assert "already ended" in signed_in.post(f"/runs/{make_run().pk}/cancel/", follow=True).text
    theirs = make_run(status="queued", owner=get_or_create_user("colleague"))
    assert "/cancel/" not in signed_in.get(theirs.get_absolute_url()).text
    assert signed_in.post(f"/runs/{theirs.pk}/cancel/").status_code == 403
