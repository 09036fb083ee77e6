from django.urls import reverse

from knowledge_base.learning.learn import learn
from knowledge_base.rendering import render_markdown


def test_pages_need_a_login(home, client):
    for address in ("cards", "cards/a", "knowledge/preflight", "knowledge/grep", "knowledge/overview"):
        assert client.get(f"/{address}/").status_code == 302


def test_an_empty_query_browses_in_pages(live, signed_in, save):
    for number in range(4):
        save(live, f"card{number}", type="Recipe")
    page = signed_in.get("/cards/?type=Recipe&k=3").text
    assert "1 to 3 of 4" in page
    assert 'href="?type=Recipe&amp;k=3&amp;offset=3"' in page
    assert 'href="/cards/?type=Recipe"' in signed_in.get("/knowledge/overview/").text


def test_a_refused_search_keeps_what_was_typed(live, signed_in):
    response = signed_in.get("/knowledge/grep/", {"pattern": "copy(", "platform": "a2"})
    assert response.status_code == 400
    assert 'value="copy("' in response.text and "missing )" in response.text and "selected>a2<" in response.text


def test_only_curators_see_the_links_to_edit(live, signed_in, user):
    assert "/curation/" not in signed_in.get("/cards/guides/matmul/").text
    user.is_superuser = True
    user.save()
    page = signed_in.get("/cards/guides/matmul/").text
    for name in ("edit", "history", "review"):
        assert reverse(f"curation:{name}", args=["guides/matmul"]) in page


def test_live_results_come_without_the_frame(live, signed_in):
    page = signed_in.get("/cards/?q=vcvt", headers={"HX-Request": "true", "HX-Target": "results"}).text
    assert "<mark>vcvt</mark> saturates" in page
    assert "<html" not in page


def test_a_learned_card_is_labelled_and_links_to_its_run(live, signed_in, evidence):
    (card_id,) = learn(live, evidence(12))
    page = signed_in.get(f"/cards/{card_id}/").text
    assert ">Draft<" in page and ">Unverified<" in page and 'href="/runs/12/"' in page


def test_links_between_cards_lead_to_their_pages(live, signed_in, save):
    save(live, "traps/尾 块", "[a](../guides/matmul.md#approach) [b](/guides/gather.md) [c](<尾 块.md>)")
    page = signed_in.get("/cards/traps/尾 块/").text
    for address in ("/cards/guides/matmul/#approach", "/cards/guides/gather/", "/cards/traps/%E5%B0%BE%20%E5%9D%97/"):
        assert f'href="{address}"' in page
    assert 'id="approach"' in signed_in.get("/cards/guides/matmul/").text


def test_a_retired_card_points_to_its_replacement(live, signed_in, save):
    save(live, "old", status="deprecated", replaced_by="guides/matmul")
    assert 'href="/cards/guides/matmul/"' in signed_in.get("/cards/old/").text


def test_a_broken_card_is_named_on_both_pages(live, signed_in, save):
    save(live, "bad", title="one: two")
    for address in ("/cards/", "/cards/bad/"):
        assert "bad.md: broken YAML on line 3" in signed_in.get(address).text
    assert signed_in.get("/cards/missing/").status_code == 404


def test_html_in_any_field_stays_text(live, signed_in, save):
    html = "<script>alert(1)</script>"
    save(live, "x", html, title=html, type=html, description=html, tags=html, resource="javascript:alert(1)")
    for address in ("/cards/x/", f"/cards/?q={html}"):
        page = signed_in.get(address).text
        assert "<script>" not in page and 'href="javascript' not in page and "&lt;script&gt;" in page


def test_markdown_keeps_angle_brackets_and_loads_nothing():
    html = render_markdown(
        "LocalTensor<half> [x](javascript:alert) ![y](/y.png)\n\n<!-- note -->\n\n```python\nif x: 1\n```"
    )
    assert "LocalTensor&lt;half&gt;" in html and '<span class="k">if</span>' in html
    assert "javascript" not in html and "<img" not in html and "note" not in html
