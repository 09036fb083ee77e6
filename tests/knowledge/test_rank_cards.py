import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowledge_base import glossary, shipped
from knowledge_base.search import Query, search

FILLING = "Unrelated prose about nothing much at all, to fill a line.\n" * 40


def ids(library, text, **options):
    return [hit.id for hit in search(library, Query(q=text, **options)).results]


def marked(library, text):
    hit = search(library, Query(q=text)).results[0]
    return [hit.snippet[start:end] for start, end in hit.highlights]


@pytest.fixture
def teach(library, save):
    return lambda lines, **fields: save(library, f"{glossary.FOLDER}/team", lines, **fields)


@pytest.mark.parametrize(
    ("written", "typed", "shown"),
    [
        ("Call set_cache_policy first.", "setcachepolicy", ["set_cache_policy"]),
        ("Call GetCurrentNPUStream first.", "get current npu stream", ["GetCurrentNPUStream"]),
        ("Call MatmulSwatScheduler first.", "swatscheduler", ["SwatScheduler"]),
        ("It will pre-fetch.", "prefetch", ["pre-fetch"]),
        ("It copies masked tails.", "copying tail", ["copies", "tails"]),
        ("It gave EZ1001.", "ez1001", ["EZ1001"]),
    ],
)
def test_identifiers_are_found_and_shown_however_they_are_typed(library, save, written, typed, shown):
    save(library, "wanted", written)
    assert marked(library, typed) == shown


def test_a_phrase_outranks_its_words_and_neighbours_outrank_strangers(library, save):
    save(library, "a", f"{FILLING}conflict\n{FILLING}bank")
    save(library, "b", f"{FILLING}{FILLING}conflict\nbank")
    save(library, "c", f"{FILLING}{FILLING}bank conflict")
    assert ids(library, "bank conflict") == ["c", "b", "a"]


def test_the_glossary_translates_both_ways_and_the_translation_is_shown(library, save, teach):
    save(library, "english", "Use double buffering here.")
    save(library, "chinese", "这里要打开双缓冲。")
    save(library, "neither", "A buffer of double width.")
    assert ids(library, "双缓冲") == ["chinese"]
    teach("- double buffer, ping-pong, 双缓冲")
    assert ids(library, "双缓冲") == ["chinese", "english"]
    assert set(ids(library, "pingpong")) == {"chinese", "english"}
    hit = search(library, Query(q="双缓冲")).results[1]
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["double buffering"]


def test_the_word_that_was_typed_outranks_its_synonym(library, save, teach):
    teach("- hang, freeze")
    save(library, "a", "It freezes.")
    save(library, "b", "It hangs.")
    assert ids(library, "hang") == ["b", "a"]


@pytest.mark.parametrize("line", ["- hang, 卡死", "* Hang，卡死、", "-hang;卡死\r", "  + `hang` ,\u3000**卡死**"])
def test_a_glossary_line_reads_the_same_however_it_is_typed(library, save, teach, line):
    teach(line)
    save(library, "a", "It hangs.")
    save(library, "b", "它卡死了")
    assert marked(library, "hang") == ["hangs"]
    assert ids(library, "卡死") == ["b", "a"]


def test_a_broken_glossary_line_is_named_and_the_rest_apply(library, save, teach, caplog):
    teach(f"- hang 卡死\n- {'word ' * 11}, long\n- tail, 尾块")
    save(library, "a", "tail")
    assert ids(library, "尾块") == ["a"]
    assert glossary.problems(library.get(f"{glossary.FOLDER}/team")) == [
        "line 4: give two or more terms, with commas between them",
        "line 5: a term has more than 10 words or Chinese characters",
    ]
    assert "team.md, line 4" in caplog.text


@pytest.mark.parametrize("fields", [{"status": "draft"}, {"status": "deprecated"}, {"tags": "[unclosed"}])
def test_only_a_stable_readable_glossary_card_applies(library, save, teach, fields):
    teach("- tail, 尾块", **fields)
    save(library, "a", "tail")
    assert ids(library, "尾块") == []


def test_the_shipped_glossary_is_large_and_whole(live):
    cards = [live.get(card_id) for card_id in shipped.shipped_cards() if card_id.startswith(glossary.FOLDER)]
    assert sum(card.body.count("\n- ") for card in cards) > 1500
    assert [problem for card in cards for problem in glossary.problems(card)] == []


@pytest.mark.parametrize("joint", ["\n", " "])
def test_the_error_at_the_end_of_a_long_log_decides(library, save, joint):
    save(library, "wanted", "`Divide by zero` from the layout pass means that a tile is empty.")
    save(library, "noise", "The worker loaded a shard of the checkpoint from site-packages in home.", title="Worker")
    chatter = [
        f"2027-01-02 10:00:{n % 60:02} INFO worker loaded shard s{n} at 0x7f3a{n:08x} /home/li/site-packages/m{n}.py"
        for n in range(90)
    ]
    found = search(library, Query(q=joint.join([*chatter, "2027-01-02 10:02:00 InternalError: Divide by zero"])))
    assert found.results[0].id == "wanted"
    assert found.confident


@pytest.mark.parametrize(
    ("text", "confident"),
    [
        ("why does my fp16 output saturate instead of giving inf", True),
        ("半精度转换结果饱和，没有得到无穷大", True),
        ("float32 division is slow", True),
        ("尾块长度运行时才知道，掩码怎么写", True),
        ("the variable name is a C++ keyword and the build fails", True),
        ("schedule NPU pods with the Kubernetes device plugin", False),
        ("服务器风扇转速很高，怎么调散热策略", False),
        ("aclnnLinalgCholesky upper triangular batch", False),
        ("[ERROR] jpeg_enc.cpp:77 acldvppJpegEncodeAsync failed, ret = 507899", False),
        ("", False),
    ],
)
def test_confidence_on_the_shipped_cards(live, text, confident):
    assert search(live, Query(q=text)).confident is confident


def test_pages_do_not_overlap_beyond_the_shortlist(library, save):
    for number in range(130):
        save(library, f"c{number}", "tail " * (number % 4 + 1))
    pages = [card_id for offset in range(0, 130, 26) for card_id in ids(library, "tail", k=26, offset=offset)]
    assert len(set(pages)) == 130
    assert pages[:100] == ids(library, "tail", k=100)


@settings(
    max_examples=150, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.text("aAİß_.-:/ 0x9核的怎么尾块\n|ｆ²\u0301"))
def test_awkward_text_is_searched_and_highlighted_within_bounds(live, text):
    for hit in search(live, Query(q=text, k=2)).results:
        assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.highlights)


def test_stack_frames_are_left_out_but_lines_of_prose_are_not(library, save):
    save(library, "error", "Tile is empty.")
    save(library, "frame", "The residual in forward.")
    frames = 'Traceback (most recent call last):\n  File "/srv/net.py", line 8, in forward\n    y = residual(x)\n'
    assert ids(library, f"{frames}ValueError: tile is empty") == ["error"]
    assert ids(library, "I get an error.\nIt is in the residual.\nWhy?")[0] == "frame"


def test_a_file_name_that_no_card_has_is_not_answered_by_its_extension(live, save):
    save(live, "a", "Build `main.cpp` first.")
    assert search(live, Query(q="src/main.cpp")).confident
    assert not search(live, Query(q="src/video_decoder.cpp")).confident
