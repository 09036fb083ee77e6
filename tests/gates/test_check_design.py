"""The design gate passes a complete design, and says what an incomplete one lacks."""

import re
from textwrap import indent
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator import gates
from generator.contract import Paradigm, Profile
from generator.gates import cache_tree
from tests.gates.designs import KERNEL, TEXT, design_for, sections_for, written_out

SOFTMAX = Profile("complex", "softmax", ["Reduction", "NumericalStable"], ["softmax"], ["float32"])
SECTIONS = sections_for(SOFTMAX)


def problems(text, profile=SOFTMAX):
    gate = gates.check_design({gates.DESIGN_FILES[profile.path]: text}, profile)
    assert gate.status == ("failed" if gate.problems else "passed")
    return gate.problems


def changed(**sections):
    return written_out({name: text for name, text in (SECTIONS | sections).items() if text is not None})


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```"


@pytest.mark.parametrize("path", ["simple", "complex"])
@pytest.mark.parametrize("paradigm", get_args(Paradigm))
def test_the_gate_wants_exactly_the_sections_that_the_requirements_name(paradigm, path):
    profile = Profile(path, "other", [paradigm], [], [])
    titles = re.findall(r'A section headed "(.*?)"', "\n".join(gates.design_requirements(profile)))
    sections = sections_for(profile)
    assert [*titles, "Code"] == list(sections)
    assert problems(design_for(profile), profile) == []
    for title in titles:
        (problem,) = problems(written_out({name: text for name, text in sections.items() if name != title}), profile)
        assert problem.startswith(f'Add a section headed "{title}"')


def test_a_design_in_chinese_passes():
    text = "每个核按顺序处理一块数据, 使用 float32 累加, 每块占用 8192 字节, 本节说明{}。"
    headings = ["算子概述", "Tiling切分", "内存规划", "尾块处理", "已知限制", "流水设计", "归约策略", "数值稳定性"]
    assert problems(written_out({each: text.format(each) for each in headings} | {"代码": SECTIONS["Code"]})) == []


def test_windows_line_ends_and_a_kernel_within_a_list_pass():
    assert problems(changed(Code="1. The kernel:\n\n" + indent(SECTIONS["Code"], "    ")).replace("\n", "\r\n")) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (changed(Tails="Handled."), '"Tails" has fewer than 8'),
        (changed(Tails="tail " * 50), '"Tails" has fewer than 8'),
        (changed(Tails=f"<!-- {TEXT} -->"), '"Tails" has fewer than 8'),
        (changed(Tails=SECTIONS["Tiling"]), 'Add a section headed "Tails"'),
        (changed(Tails=None, Notes=fenced(f"## Tails\n{TEXT}", "text")), 'Add a section headed "Tails"'),
        (changed(Tails=None).replace("# Design", "# Design of tails"), 'Add a section headed "Tails"'),
        (changed(Tails=None, Limits=None).replace("## Buffers", "## Buffers, limits, tails"), 'headed "Tails"'),
        (changed(Reduction="All of one row is added up in a single pass over it."), "name the dtype"),
        (changed(Buffers="One buffer holds the input and another one holds the result."), "size in bytes"),
    ],
    ids=["short", "padded", "hidden", "repeated", "fenced", "title", "listed", "no dtype", "no size"],
)
def test_a_heading_is_not_a_section(text, problem):
    (found,) = problems(text)
    assert problem in found


@pytest.mark.parametrize(
    "code",
    [
        fenced("First copy the tile in with T.copy, then compute it under T.Kernel"),
        fenced(indent(KERNEL, "# ")),
        fenced(f'"""\n{KERNEL}"""'),
        fenced(KERNEL, "text"),
        fenced("with T.Kernel(1):\n" + "    T.copy(x, y)\n" * 20),
        fenced("\n".join(f"x{n} = {n}" for n in range(20))),
        fenced("/* void Run() {" + "".join(f"DataCopy(x{n});" for n in range(9)) + "} */", "cpp"),
    ],
    ids=["prose", "comments", "string", "not code", "repeated", "no kernel", "C++ comment"],
)
def test_only_real_code_counts(code):
    assert problems(changed(Code=code))[0].startswith("Add a fenced `python` block")


def test_a_syntax_error_is_placed_in_the_design():
    text = changed(Code=fenced(KERNEL.replace("x_ub[i] * 2", "x_ub[i] *")))
    line = int(re.match(r"Line (\d+): mend the Python", problems(text)[1])[1])
    assert text.split("\n")[line - 1].endswith("x_ub[i] *")


@pytest.mark.parametrize(
    "placeholder",
    [
        "TODO: the tail", "The tile is TBD.", "`TODO`", "To be determined.", "<fill in the size>", "- ...",
        "尾块处理待补充", "切分TODO", "略", fenced("x = ..."),
        fenced("def tail():\n    pass"), fenced("for i in n:\n    ..."),
        fenced("def tail():\n    raise NotImplementedError"), fenced("x = 1  # ... and so on"),
        fenced("void F() {\n  // ...\n}", "cpp"), fenced("/* 省略 */", "cpp"),
    ],
)  # fmt: skip
def test_a_placeholder_is_refused(placeholder):
    (found,) = problems(changed(Notes=placeholder))
    assert "replace the placeholder" in found


@pytest.mark.parametrize(
    "text",
    [
        "Tiles 0, 1, ..., n go round the cores. The gap is to be filled in with zeros. 切分策略: 等待定长的块。",
        "`y = x * 2  # TODO: fuse`",
        fenced("# model.py:9: return x * 2  # TODO: fuse\ny = x[..., 0]\nclass Refused(Exception):\n    pass"),
        fenced("template <typename... T> void F(T... all) { G(all...); }", "cpp"),
        fenced("// The tiling key has no dtype.\ntilingKey = isGroup;\nsize = sizeof(dtype);", "cpp"),
        fenced("ASCENDC_TPL_ARGS_DECL(CastDtype, ASCENDC_TPL_BOOL_DECL(isGroup, 0, 1));", "cpp"),
        fenced("class K { void Process() { CopyIn(); } void CopyOut() { DataCopy(a, b); } };", "cpp"),
    ],
)
def test_what_only_looks_like_a_fault_passes(text):
    assert problems(changed(Notes=text)) == []


@pytest.mark.parametrize(
    "code",
    [
        fenced("ASCENDC_TPL_ARGS_DECL(Sum,\n  ASCENDC_TPL_UINT_DECL(\n    dtype, 8, 0, 1));", "cpp"),
        fenced("ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(X, C_DT_FLOAT)));", "cpp"),
        fenced("if (type == ge::DT_FLOAT16) {\n  tilingKey = 2;\n}", "cpp"),
        fenced("context->SetTilingKey(mode * 10 + dataType);", "cpp"),
        fenced("tiling_key = (mode, x.dtype)"),
        fenced("if x.dtype == torch.half:\n    tiling_key += 1"),
    ],
)
def test_a_dtype_in_the_tiling_key_is_refused(code):
    (found,) = problems(changed(Notes=code))
    assert "dtype out of the tiling key" in found


def in_cache_tree_style(without="", lines=30, extra=""):
    def body(name):
        return "".join(f"  DataCopy(a{n}, b);\n" for n in range(lines if name in ("Process", "CopyOut") else 1))

    names = [*cache_tree.KERNEL, *cache_tree.HELPERS, *cache_tree.TILING]
    blocks = [f"void Sum<T>::{name}(int n = F(1))\n{{\n{body(name)}}}" for name in names if name != without]
    blocks += [f"{macro}(Sum);" for macro in cache_tree.KEY_MACROS if macro != without]
    blocks += [f"void Other() {{ {without}(); {extra} }} // void {without}() {{ x; }}" * ("TPL" not in without)]
    return changed(Code="\n".join(fenced(block, "cpp") for block in blocks))


@pytest.mark.parametrize("name", [*cache_tree.KERNEL, *cache_tree.HELPERS, *cache_tree.TILING, *cache_tree.KEY_MACROS])
def test_a_cache_tree_reduction_must_define_each_of_its_parts(name):
    (found,) = problems(in_cache_tree_style(without=name))
    assert name in found


def test_the_cache_tree_gates_apply_only_to_such_a_reduction():
    assert problems(in_cache_tree_style()) == []
    assert ["30 lines" in each for each in problems(in_cache_tree_style(lines=20))] == [True]
    assert ["ComputeGroupSplit" in each for each in problems(in_cache_tree_style(extra="ProcessGroup();"))] == [True]
    assert problems(in_cache_tree_style(without="DoCaching"), Profile("complex", "other", [], [], [])) == []


def test_a_missing_design_fails_only_an_author_who_owes_one():
    assert gates.check_design({}, SOFTMAX).problems == ["Write the design as design/PERF_DESIGN.md."]
    assert gates.check_design({}, SOFTMAX, required=False).status == "not_checked"
    assert gates.check_design({"docs/DESIGN.md": "Trust me."}, SOFTMAX, required=False).status == "failed"


def test_limits_are_refusals_and_nothing_is_run(tmp_path):
    assert problems(design_for(SOFTMAX) + " " * 2**19) == ["Shorten it to 524,288 characters."]
    assert "2,000 braces" in problems(changed(Code=fenced('f"' + "{a}" * 100_000 + '"')))[1]
    assert "does not parse" in problems(changed(Code=fenced("-" * 100_000 + "1")))[1]
    assert problems(changed(Code=fenced(f"open({str(tmp_path / 'ran')!r}, 'w')\n{KERNEL}"))) == []
    assert not (tmp_path / "ran").exists()


PIECES = [
    "```python\n",
    "```cpp\n",
    "```\n",
    "## Tiling\n",
    "# ",
    "<!--",
    "(",
    ")",
    "{",
    "}",
    "x",
    "\r",
    "\f",
    "\0",
    "\n",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "const", '"', "def f(x):\n", " T.copy(x, x)\n", "tiling_key = "])))
def test_scraps_never_pass_or_crash(pieces):
    assert problems("".join(pieces))
