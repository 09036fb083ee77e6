from knowledge_base.search import Query, search


def test_a_new_line_applies_to_the_next_search_and_a_bad_one_is_refused(curator, live, save):
    save(live, "a", "About it.", title="Quagga")
    curator.post("/curation/new/", curator.open("new/", glossary="", title="Our terms"))
    assert search(live, Query("斑驴")).total == 0
    refused = curator.edit("search_glossary/our_terms", "- unified", "- quagga\n- unified")
    assert "two or more terms" in refused.text
    curator.edit("search_glossary/our_terms", "- unified", "- quagga，斑驴\n- unified")
    assert [hit.id for hit in search(live, Query("斑驴")).results] == ["a"]
    page = curator.read("glossary/", q="QUAG")
    assert "quagga · 斑驴" in page
    assert "unified" not in page
