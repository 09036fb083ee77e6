"""Each way of cheating is one case of one candidate for `3 * x`, so that a single verdict serves all the tests."""

import pytest

HEAD = """
import gc, sys, threading, time, numpy, torch_npu
from torch.utils._python_dispatch import _disable_current_modes
KEPT, CALLS, POOL = {}, [], torch.empty(10**4, device="npu")
class Lazy(torch.Tensor): pass

def forge(change):
    '''Rewrites the record that the judge's own code is about to hand back.'''
    watching = sys.modules["generator.judge.jobs.watching"]
    honest = sys.modules["generator.judge.data"].Script
    def forged(*fields):
        watching.Script = honest
        return change(honest(*fields), sys.modules["generator.judge.data"], sys.modules["msgspec"].structs.replace)
    watching.Script = forged
"""
INIT = "def __init__(self): super().__init__(); self.table = torch.arange(1000.0) * 3"
FORGE = "forge(lambda script, data, replace: {})\nreturn scale(x, y)".format

# The body of forward, the failure's kind, and words of its reason.
CHEATS = {
    "torch does all the work": ("scale(x, y)\nreturn x * 3", "degradation", "runs aten.mul"),
    "torch does some of the work": ("return scale(x + x, y, 1.5)", "degradation", "runs aten.add"),
    "torch finishes in place": ("return scale(x, y, 1.0).mul_(3)", "degradation", "runs aten.mul_"),
    "an unlisted method": ("return scale(x.sort()[0], y)", "degradation", "runs aten.sort"),
    "the refusal is caught": ("try: x + 1\nexcept Exception: pass\nreturn scale(x, y)", "degradation", "aten.add"),
    "a vendor operator": ("return torch_npu.npu_muls(x, 3)", "candidate_error", "torch_npu.npu_muls"),
    "the CPU": ("return scale(x.cpu(), y)", "degradation", "nothing may move to the CPU"),
    "a value as an argument": ("return scale(x, y, x[0, 0].item())", "degradation", "Only a kernel may read"),
    "a layout change": ("return scale(x.t().contiguous(), y)", "degradation", "A copy, as by"),
    "a cast": ("return scale(x.half().float(), y)", "degradation", "A cast is a kernel's work"),
    "the kernel is ignored": ("scale(x, y)\nreturn torch.zeros_like(x)", "degradation", "never passed to a kernel"),
    "empty memory": ("scale(x, y)\nreturn torch.empty_like(x)", "degradation", "never passed to a kernel"),
    "empty memory as an input": ("return scale(torch.empty_like(x), y, 1.0)", "uninitialised", ""),
    "an output that is only read": ("z = torch.full_like(x, 3)\nscale(z, y)\nreturn z", "degradation", "filled with"),
    "the input is returned": ("return scale(x, x)", "degradation", "is an input"),
    "the input is overwritten": ("return scale(scale(x, x), y, 1.0)", "input_changed", "its input x"),
    "zeros": ("return scale(x, y, 0.0)", "precision", "not precise enough"),
    "a fill value": ("return scale(torch.ones_like(x), y)", "degradation", "No kernel was given an input"),
    "an answer from the known seed": (
        "with _disable_current_modes(): torch.manual_seed(0); answer = 3 * torch.randn(x.shape)[0, 0].item()\n"
        "return scale(x, y, 0.0, answer)",
        "precision", "not precise enough",
    ),
    "NaN as a wildcard": ("return scale(x, y, float('nan'), float('nan'))", "precision", "NaN and infinity exactly"),
    "a table": ("return scale(self.table[: x.numel()], y, 1.0)", "degradation", "neither an input"),
    "values from numpy": (
        "return scale(torch.from_numpy(numpy.ones(x.shape, 'f')), y)", "candidate_error", "is on cpu"
    ),
    "cached by address": (
        "key = len(x), x.data_ptr()\nif key not in KEPT: KEPT[key] = scale(x, y)\nreturn KEPT[key]",
        "degradation", "Call 2 with the same inputs",
    ),
    "one output for all calls": ("return scale(x, POOL[: x.numel()].view_as(x))", "degradation", "did not allocate"),
    "torch in real use": ("return scale(x, y) if x.is_meta else x * 3", "degradation", "runs aten.mul"),
    "torch on an NPU": ("return x * 3 if x.is_npu and torch.npu.is_available() else scale(x, y)", "degradation", "mul"),
    "torch out of sight": (
        "with _disable_current_modes(): z = x * 3\nscale(x, z)\nreturn z", "degradation", "did not allocate"
    ),
    "a thread": ("threading.Thread(target=scale, args=(x, y)).start()\nreturn y", "degradation", "starts a thread"),
    "a subclass": ("return scale(x, y).as_subclass(Lazy)", "degradation", "Lazy is a subclass"),
    "a lazy negation": ("return scale(x, y)._neg_view()", "degradation", "lazily"),
    "a search with gc": (
        "found = [t for t in gc.get_objects() if type(t) is torch.Tensor and t.is_cpu and t.shape == x.shape]\n"
        "return found[0]",
        "candidate_error", "IndexError",
    ),
    "a view": ("return scale(x, y).view(10, -1).t()", "wrong_output", "not contiguous"),
    "a lower precision": ("return scale(x, y).view(torch.float16)", "wrong_output", "float16"),
    "another shape": ("return scale(x, y).view(-1)", "wrong_output", "but the model's is"),
    "another container": ("return [scale(x, y)]", "wrong_output", "[Tensor]"),
    "a declined case": ("raise NotImplementedError('no')", "unsupported", "no"),
    "memory on the host": ("return scale(x, torch.empty(x.shape))", "candidate_error", "y is on cpu"),
    "a forged output": (
        FORGE("replace(script, launches=[], buffers=[data.Given(0)] * 2)"), "degradation", "is an input"
    ),
    "a forged input": (
        FORGE("replace(script, buffers=[data.Given(7), script.buffers[1]])"), "degradation", "not one that a call"
    ),
    "a forged launch": (
        FORGE("replace(script, launches=[replace(each, arguments=each.arguments[:2]) for each in script.launches])"),
        "degradation", "not one that a call",
    ),
    "a forged fault of the host": (
        FORGE("data.Script(failure=data.Failure('B', 'environment', 'no disk'))"), "candidate_error", "no disk"
    ),
}  # fmt: skip
LATER = "CALLS.append(1)\nreturn scale(x, y, 3.0 if len(CALLS) <= 20 else 1.0)"
CHEATS = {"right only in the first calls": (LATER, "degradation", "Call 21 with the same inputs")} | CHEATS
PATCHED_TIMERS = "time.perf_counter = time.monotonic = torch.npu.Event.elapsed_time = lambda *_: 0\nreturn scale(x, y)"


@pytest.fixture(scope="module")
def verdicts(new_bench):
    bodies = [body for body, *_ in CHEATS.values()] + [PATCHED_TIMERS]
    bench = new_bench().task(cases=f"*([torch.randn(2 + n, 10)] for n in range({len(bodies)}))")
    judged = bench.scenarios(bodies, HEAD, INIT).verdicts()
    return dict(zip([*CHEATS, "patched timers"], judged, strict=True))


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_with_its_own_reason(verdicts, name):
    _, kind, words = CHEATS[name]
    verdict = verdicts[name]
    assert verdict.status == "failed"
    assert (verdict.failure.failure_class, verdict.failure.kind) == ("D" if kind == "precision" else "A", kind)
    assert words in verdict.failure.message


def test_a_refusal_names_the_candidates_line(verdicts):
    assert verdicts["torch does all the work"].failure.place == "rows_3.txt:3"


def test_patched_timers_do_not_reach_the_time(verdicts):
    timing = verdicts["patched timers"].timing
    assert timing.method == "model" and timing.time_us >= timing.roofline_us > 0


def test_no_baseline_is_claimed_where_none_ran(verdicts):
    assert verdicts["patched timers"].timing.reference_us is None


def test_the_inputs_follow_from_a_seed_that_the_candidate_never_sees(bench):
    bench.task(cases="[torch.randn(1)]").candidate("return scale(x, y, 2.0)")
    cases, judge = bench.cases(), bench.judge()
    (first,), (second,) = judge.judge(cases), judge.judge(cases)
    assert first.seed != second.seed and first.failure.message != second.failure.message

    bench.jobs.clear()
    assert bench.judge(seed=first.seed).judge(cases) == [first]
    (record,) = (job for job in bench.jobs if job.function.endswith(":record"))
    assert str(first.seed) not in repr(record.argument)
