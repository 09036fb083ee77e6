from django.urls import reverse

from knowledge_base.curation.urls import urlpatterns


def test_every_route_refuses_whoever_is_not_a_curator(signed_in, client, api, live, save):
    before = save(live, "a", "Text.", status="draft").read_text()
    for route in urlpatterns:
        address = reverse(f"curation:{route.name}", args=["a"] * len(route.pattern.converters))
        for method in ("get", "post"):
            refusal = getattr(signed_in, method)(address)
            assert (refusal.status_code, "needs the curator role" in refusal.text) == (403, True), address
            for stranger in (client, api):
                assert getattr(stranger, method)(address).url.startswith("/sign-in/"), address
    assert live.get("a").text == before


def test_only_curators_and_superusers_see_the_link(signed_in, curator, user):
    assert "/curation/" in curator.get("/runs/").text
    assert "/curation/" not in signed_in.get("/runs/").text
    user.is_superuser = True
    user.save()
    assert signed_in.get("/curation/").status_code == 200
