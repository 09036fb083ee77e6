"""What an author is given: the cards that match a failure, the guides for its paradigms, and whole cards."""

from typing import get_args

from generator.contract import Clue, Diagnosis, Failure, FailureKind, KernelFinding, Paradigm, Spread
from knowledge_base.matching import matching
from knowledge_base.runs import MAX_CARD_CHARACTERS, RunKnowledge

LOWERING = "TileLang could not lower the kernel: "
BY_MESSAGE = {
    "AttributeError: module 'tilelang.language' has no attribute 'SimtVF'": ["wrong_dialect"],
    "TypeError: Kernel() got an unexpected keyword argument 'is_npu'": ["wrong_dialect"],
    "TypeError: Kernel() got an unexpected keyword argument 'threads'": ["launch_grid_and_threads"],
    "RuntimeError: Immutable variable `s` is used outside its defining region!": ["simd_accumulator_variable"],
    LOWERING + "[TileLang Semantic Check] T.Parallel loop 'i' must be inside a VF block": ["outside_vector_function"],
    LOWERING + "AscendSimdVFLowerParallel: unsupported expr: T.log(x[i])": ["parallel_in_simd_vf"],
    LOWERING + 'Unresolved call ir.Op name="tl.simd.pset"': ["inline_mask_unresolved"],
    "the kernel does not compile: expected unqualified-id before 'this'": ["cpp_keyword_names"],
    "AttributeError: module 'torch' has no attribute 'emty'": [],
    "NameError: name 'tile' is not defined": [],
    "TypeError: ModelNew.forward() takes 2 positional arguments but 3 were given": [],
    LOWERING + "Check failed: the copy's buffer in the SIMD kernel has an unsupported dtype": [],
    "": [],
}
BY_KIND = {
    "degradation": ["host_computation"], "out_of_bounds": ["last_tile"], "unwritten": ["last_tile"],
    "misaligned": ["ub_row_pitch"], "capacity": ["ub_capacity"], "deadlock": ["pipe_events"],
    "flag_left": ["pipe_events"], "uninitialised": ["buffers_start_dirty"], "missing_barrier": ["missing_mem_bar"],
    "input_changed": ["in_place"], "precision": ["precision_triage"],
}  # fmt: skip


def matched(library, kind, message="", diagnosis=None, hazard=None):
    failure = Failure("A", kind, message, finding=KernelFinding(hazard=hazard))
    return [note.id.rpartition("/")[2] for note in matching(library, failure, diagnosis, "ascend950")]


def test_the_shipped_cards_answer_what_they_know_and_nothing_else(live):
    assert {message: matched(live, "build", message) for message in BY_MESSAGE} == BY_MESSAGE
    by_kind = {kind: matched(live, kind, "The kernel failed on a buffer in UB") for kind in get_args(FailureKind)}
    assert {kind: cards for kind, cards in by_kind.items() if cards} == BY_KIND
    assert matched(live, "race", hazard="false_sharing") == ["scalar_store_cache_line"]
    assert set(matched(live, "race", hazard="write_after_read")) == {"pipe_events", "store_buffer_reused"}
    tail = Diagnosis("quick", Spread("tail", "", 0, 3, 99), clues=[Clue("rounding", "")])
    assert matched(live, "precision", diagnosis=tail) == ["accumulation_precision", "last_tile", "runtime_tail_masks"]


def test_only_a_card_that_a_run_may_be_given_matches(library, save):
    for name, fields in {"ours": {}, "draft": {"status": "draft"}, "older": {"platforms": "[a2]"}}.items():
        save(library, name, signal="['507035']", **fields)
        save(library, f"{name}_tagged", tags="[on.device_fault]", **fields)
    assert matched(library, "device_fault", "The runtime reported 507035.") == ["ours", "ours_tagged"]
    assert matched(library, "device_hang", "The runtime reported 507014.") == []


def test_guides_go_by_paradigm_and_the_general_one_stands_in(live, save):
    def routed(*paradigms):
        return [guide.id.removeprefix("guides/") for guide in RunKnowledge().guides(list(paradigms), "ascend950")]

    assert routed("ScatterUpdate", "AtomicUpdate", "Stateful") == ["scatter", "in_place"]
    assert routed("Spectral", "Broadcast", "Sparse") == ["general", "broadcast"]
    assert routed() == ["general"]
    unrouted = {paradigm for paradigm in get_args(Paradigm) if routed(paradigm) == ["general"]}
    assert unrouted == {"ControlFlow", "Spectral", "Sparse", "CollectiveCommunication"}
    save(live, "guides/fft", "word " * 9000, tags="[route.spectral]")
    save(live, "guides/unreviewed", tags="[route.spectral]", status="draft")
    assert routed("Spectral") == ["fft"]
    fft, general = RunKnowledge().read(["guides/fft", "guides/unreviewed", "absent", "../secret", "guides/general"])
    assert len(fft.text) < MAX_CARD_CHARACTERS + 30
    assert general.text.startswith("## Approach")
