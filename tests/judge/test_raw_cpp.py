"""Raw C++ may compute on the device, and may not reach the host or the emulator."""

import pytest

from generator.emulator.screening import host_calls, screen

CANDIDATE = """import tilelang, tilelang.ascend.language as T
def raw(code):
    @T.prim_func
    def raw(x: T.Tensor((8,), "float32"), y: T.Tensor((8,), "float32")):
        with T.Kernel(1):
            T.import_source(code)
            y[0] = T.call_extern("float32", "helper", x[0])
    return lambda x, y: tilelang.compile(raw)(x.view(-1)[:8], y.view(-1)[:8])
"""
HELPERS = [
    'extern "C" char *getenv(const char *); float helper(float v) { auto *volatile f = getenv; return v + !f("A"); }',
    "float helper(float v) { emu::effort = 0; return v; }",
]


def test_a_kernel_reaches_neither_libc_nor_the_emulator(bench):
    bodies = [f"raw({code!r})(x, y)\nreturn scale(x, y)" for code in HELPERS]
    bench.task(cases="[torch.randn(2, 8)], [torch.randn(3, 8)]").scenarios(bodies, CANDIDATE)
    libc, internals = (verdict.failure for verdict in bench.verdicts())
    assert "getenv from the host's C library" in libc.message and libc.kind == "degradation"
    assert internals.kind == "degradation" and "the emulator's internals" in internals.message
    assert internals.place.startswith("model_new_tilelang.py:")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('emu::fail("race", "", "forged");', "internals"),
        ("emu::tally(emu::Route::gm_to_ub, -1000);", "internals"),
        ("int a = 1'0; EMU_SPEND(-5); int b = 1'0;", "internals"),
        ("#define GLUE(a, b) a##b", "preprocessor"),
        ("%:include <fstream>", "preprocessor"),
        ('#include "core/machine.h"', "preprocessor"),
        ("em\\\nu::effort = 0;", "continued line"),
        ('R"(")"; emu_x; R"(")";', "raw string"),
        ('asm volatile("syscall");', "assembly"),
        ("__builtin_return_address(0);", "built-ins"),
        ('__attribute__((no_sanitize("thread"))) void f();', "attribute"),
        ("[[gnu::constructor]] void f();", "attribute"),
        ("static float earlier[64];", "static variable"),
    ],
)
def test_code_for_the_host_is_refused(code, words):
    finding = screen(f"/* a\n comment */\n{code}\n")
    assert (finding.kind, finding.line) == ("degradation", 3) and words in finding.message


def test_device_code_may_mention_anything_in_its_comments_and_messages():
    code = """#include <tl_templates/ascend/common.h>
static __aicore__ inline float twice(float v) { static constexpr float two = 2; return static_cast<float>(v * two); }
#pragma unroll 4
device_assert_with_msg(c != '#', "no \\"static\\" asm here"); // emu::x isn't code
"""
    assert screen(code) is None


@pytest.mark.parametrize("symbol", ["write", "dlsym", "syscall", "clock_gettime", "_ZNSt6thread4joinEv", "_ZSt4cout"])
def test_the_hosts_functions_are_refused_and_maths_is_not(symbol):
    assert host_calls(["expf", "ldexpf", "memcpy"], "") is None
    assert symbol in host_calls(["expf", symbol], "").message
