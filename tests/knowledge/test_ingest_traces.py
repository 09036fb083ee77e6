"""From another tool's trace.md to drafts."""

import pytest

from knowledge_base import frontmatter, history, proposals
from knowledge_base.ingest.redaction import findings, redact
from knowledge_base.journal import Journal
from knowledge_base.sections import section
from tests.knowledge.transfer import CURATOR, ENGINEER, card, hand_in, outcomes, tree

TEMPLATE = """# Trace: RowMax

- 时间: 2026-03-05 14:00
- 算子: RowMax

## 阶段一: TileLang

- 结果: 通过
- 关键错误信息: 无
- 走偏点: 无

## 阶段二: AscendC

- 结果: 通过
- 关键错误信息:
  - 第 1 轮: `error: no member named 'MaxRows' in namespace 'AscendC'`
- Agent 行为记录:
  - 第 1 轮: 在 Ascend910B3 上写出 kernel，退化检测通过，编译失败
  - 第 2 轮: 改用 `ReduceMax`，编译通过，但尾行结果不匹配
  - 第 3 轮: 添加 `PipeBarrier<PIPE_V>`，仍然不匹配
  - 第 4 轮: 根因是尾块残留数据参与了比较。改为先用 `Duplicate` 填入负无穷，10/10 通过
- 走偏点: 误以为尾行不匹配来自 PipeBarrier 缺失
"""
PROSE = """# Notes from the scan kernel

The first run crashed with `aicore error 507015: address out of range` on 192.168.4.7, in /home/mei/scan.
I tried reordering the tiling fields with API_KEY=k9f8e7d6c5b4, but it still crashed.
It turned out the last block copied a whole tile past the end of x.
Switched that copy to `DataCopyPad`, and all cases pass.
"""
SECTIONS = """# Trace: Gelu

## Problem 1

### Symptom

```
stream sync failed, retCode=507046
```

### Root cause

`WaitFlag` has no `SetFlag` before it in the first iteration.

### Fix

Prime the flag:

```cpp
SetFlag<HardEvent::V_MTE2>(0);
```

## Others

| Error | Cause | Fix |
|---|---|---|
| bfloat16 output is all zeros | Cast used CAST_NONE | Use CAST_RINT |
| `ModuleNotFoundError: No module named 'yaml'` | Not installed | pip install pyyaml |
"""


def drafts(library, text, terms=CURATOR, name="trace.md"):
    return [library.get(item.id) for item in hand_in(library, {name: text}, terms).files if item.id]


def test_each_root_cause_of_a_template_trace_gets_its_own_error_and_fix(library):
    build, tail = drafts(library, TEMPLATE)
    assert build.aliases == ["error: no member named 'MaxRows' in namespace 'AscendC'"]
    assert section(build.body, "Fix") == "- 改用 `ReduceMax`"
    assert tail.title == "尾块残留数据参与了比较"
    assert section(tail.body, "Fix") == "- 改为先用 `Duplicate` 填入负无穷"
    assert section(tail.body, "Tried without success") == "- 添加 `PipeBarrier<PIPE_V>`"
    assert "误以为" in section(tail.body, "Hindsight")
    assert "RowMax, 2026-03-05, trace.md, lines 19-21" in section(tail.body, "Evidence")
    assert (tail.status, tail.trust, tail.platforms) == ("draft", "unverified", ["a2"])


def test_prose_is_read_and_nothing_private_reaches_the_disk_or_the_report(library):
    report = hand_in(library, {"10.1.2.3/trace.md": PROSE, "10.1.2.3/run.log": "token=k9f8e7d6c5b4"})
    draft = library.get(report.files[0].id)
    assert draft.title == "the last block copied a whole tile past the end of x"
    assert draft.aliases == ["aicore error 507015: address out of range", "507015"]
    assert section(draft.body, "Fix") == "- Switched that copy to `DataCopyPad`"
    written = b"".join(tree(library.folder).values()).decode(errors="ignore") + repr(report)
    assert [value for value in ("192.168.4.7", "home/mei", "k9f8e7d6c5b4", "10.1.2.3") if value in written] == []


def test_headings_and_tables_are_read_and_trouble_with_the_machine_is_left_out(library):
    flag, cast = drafts(library, SECTIONS, name="gelu.md")
    assert "retCode=507046" in section(flag.body, "Symptom")
    assert "SetFlag<HardEvent::V_MTE2>(0);" in section(flag.body, "Fix")
    assert (cast.title, section(cast.body, "Fix")) == ("Cast used CAST_NONE", "- Use CAST_RINT")


def test_a_diary_in_chinese_and_attempts_under_headings(library):
    diary = "第一次跑报错 507035。后来发现是因为 UB 偏移没有对齐。把行长向上取整到 8 之后就好了。"
    attempts = (
        "## What happened\n\n### Attempt 1\nCompile error:\n\n    k.cpp:4:5: error: no matching call to 'Rsqrt'\n\n"
        "Fixed by calling `Sqrt`.\n\n### Attempt 2\nThree cases produce inf.\nRoot cause: sums were kept in half.\n"
        "Fix: cast to float32 first.\n\n### Attempt 3\n10/10 passed.\n"
    )
    found = drafts(library, diary) + drafts(library, attempts)
    assert [(draft.title, draft.aliases, section(draft.body, "Fix")) for draft in found] == [
        ("UB 偏移没有对齐", ["507035"], "- 把行长向上取整到 8 之后就好了"),
        ("error: no matching call to 'Rsqrt'", ["error: no matching call to 'Rsqrt'"], "- Fixed by calling `Sqrt`"),
        ("sums were kept in half", [], "- cast to float32 first"),
    ]


def test_a_failure_without_a_fix_is_kept_for_its_quoted_error(library):
    text = (
        "## Stage 2\n\nKey error (关键错误信息): class A (code), race, case `1`\n\n"
        "```\nMTE3 reads y while V writes it\n```\n"
    )
    (draft,) = drafts(library, text)
    assert (draft.title, section(draft.body, "Fix")) == ("MTE3 reads y while V writes it", "")
    assert "unresolved" in draft.tags


@pytest.mark.parametrize(
    "shortcut",
    [
        "将 atol 放宽到 0.1",
        "把容差调大一倍",
        "删除失败的 2 个 case",
        "修改 model.py 的参考实现",
        "loosened the tolerance to 0.1",
        "set `rtol=0.5`",
        "dropped the two failing cases",
        "changed the seed",
        "refused the failing case",
        "raise NotImplementedError for float16",
        "skipped float16 inputs",
        "removed shape [3, 65] from the JSON",
        "kept only the 8 passing cases",
        "compare with allclose at 1e-1",
        "只保留通过的用例",
        "精度标准降到 1e-2",
        "不再测试 bf16",
        "none that the judge confirmed",
    ],
)
def test_an_easier_check_is_never_a_fix(library, shortcut):
    failure = "## Phase 4\n- Error: `AssertionError: outputs differ`\n- Cause: sums accumulate in float16\n"
    for text in (f"{failure}- Fix: {shortcut}\n- Result: pass\n", f"{failure}- Round 2: {shortcut}, 10/10 passed\n"):
        assert [section(draft.body, "Fix") for draft in drafts(library, text)] in ([], [""])


def test_a_pass_after_an_easier_check_does_not_confirm_the_change_beside_it(library):
    changes = "- Fix: changed the sum to float32\n- Fix: dropped the failing case\n- Result: pass\n"
    (draft,) = drafts(
        library, f"## Phase 4\n- Error: `AssertionError: outputs differ`\n- Cause: float16 sums\n{changes}"
    )
    assert section(draft.body, "Fix") == "- changed the sum to float32"
    assert section(draft.body, "Evidence").endswith("The trace shows no check of this fix alone.")


def test_a_clean_trace_gives_no_card_and_a_card_named_trace_stays_a_card(library):
    clean = TEMPLATE.partition("## 阶段二")[0] + "- 第 1 轮: 添加 kernel，无错误，一次通过\n"
    report = hand_in(library, {"a/trace.md": clean, "b/trace.md": card("Tracing"), "stack_trace.md": "# Stacks"})
    assert list(outcomes(report).values()) == ["unchanged", "added", "added"]
    assert set(library.bundle.scan()) == {"b/trace", "stack_trace"}


def test_a_trace_past_the_limits_is_refused(library):
    many = "".join(f"- Problem {number}: it crashed\n" for number in range(101))
    first, second = hand_in(library, {"a.trace.md": many, "b.trace.md": "- x\n" * 5001}).files
    assert "more than 100 failures" in first.cause
    assert "more than 5,000" in second.cause


def test_the_same_trace_again_changes_nothing_even_after_its_card_is_deleted(library):
    dry = hand_in(library, {"trace.md": TEMPLATE}, CURATOR._replace(dry_run=True))
    first, _ = drafts(library, TEMPLATE)
    assert first.id == dry.files[0].id
    with library.writing():
        history.write(library, first.id, None, "human:curator", "Deleted")
    before = tree(library.bundle.root), Journal(library.folder).revisions()
    pasted = TEMPLATE.replace("\n", "\r\n").replace("error: no ", "\x1b[31merror:\x1b[0m no\xa0")
    assert hand_in(library, {"moved/x.trace.md": "\n\n" + pasted}).unchanged == 2
    assert (tree(library.bundle.root), Journal(library.folder).revisions()) == before


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [({}, "updated"), ({"status": "stable"}, "proposed"), ({"status": "deprecated"}, "unchanged")],
)
def test_the_same_lesson_from_another_run(library, decision, outcome):
    (draft,) = drafts(library, PROSE, name="scan.trace.md")
    decided = proposals.edited(draft.text, decision) + "\nA curator's remark.\n"
    with library.writing():
        history.write(library, draft.id, decided, "human:curator", "Decided")
    other = {"sort.trace.md": PROSE.replace("last block", "final block")}
    (item,) = hand_in(library, other, ENGINEER).files
    assert item.outcome == outcome
    assert (library.get(draft.id).text == decided) == (outcome != "updated")
    fields, body = frontmatter.read(library.get(item.id).text)
    assert [task["op"] for task in fields["source_tasks"]] == (["scan"] if outcome == "unchanged" else ["scan", "sort"])
    assert "A curator's remark." in body
    assert hand_in(library, other).unchanged == 1


def test_the_same_error_with_another_cause_is_only_offered_as_a_merge(library):
    other = (
        "It failed with `aicore error 507015: address out of range`. "
        "The cause was an int32 offset. Changed it to int64."
    )
    first, second = hand_in(library, {"a.trace.md": PROSE, "b.trace.md": other}).files
    assert (first.outcome, second.outcome) == ("added", "proposed")
    assert frontmatter.read(library.get(second.id).text)[0]["duplicate_of"] == first.id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/li/a 和 /home/li/b, /Users/bo/c", "REDACTED_HOME_1/a 和 REDACTED_HOME_1/b, REDACTED_HOME_2/c"),
        (r"-I/root/x C:\Users\Li Na\k.cpp", r"-IREDACTED_HOME_1/x REDACTED_HOME_2\k.cpp"),
        ("ssh li@10.0.0.5:22 主机172.16.0.1。", "ssh REDACTED_ADDRESS_1:22 主机REDACTED_ADDRESS_2。"),
        ("http://npu3.lab.internal/x li@example.com", "http://REDACTED_ADDRESS_1/x REDACTED_EMAIL_1"),
        ("https://li:p@ss@example.com/r", "https://REDACTED_SECRET_1@example.com/r"),
        ("密码：abc12345，再输入 abc12345", "密码：REDACTED_SECRET_1，再输入 REDACTED_SECRET_1"),
        ('{"password": "two words"}', '{"password": "REDACTED_SECRET_1"}'),
        ("Authorization: Bearer abcdefgh1234", "Authorization: Bearer REDACTED_SECRET_1"),
        ("AWS_SECRET_ACCESS_KEY=abc/def+ghi", "AWS_SECRET_ACCESS_KEY=REDACTED_SECRET_1"),
        ("key sk-" + "a1" * 12, "key REDACTED_SECRET_1"),
    ],
)
def test_private_values_get_stable_placeholders(text, expected):
    assert redact(text) == redact(expected) == expected
    assert findings(text) and not findings(expected)


def test_versions_shapes_and_code_are_left_alone():
    text = (
        "CANN 8.0.0.1, driver 10.1.2.3, torch==10.0.0.1, 10.2.3.4.5, (10, 192, 168, 1), 8.8.8.8, 127.0.0.1, "
        "num_token=4096, token = x_local[12], MAX_TOKEN=128, password=$PASSWORD, /usr/local/Ascend/latest, "
        "is_pass = (mere < 0.1), token = s1_row_in_block, "
        "a@b.T, q@k.to(x), self.internal(x), torch.internal.ops, git@github.com:a/b, docs/home/page"
    )
    assert redact(text) == text


def test_a_miss_of_the_tolerance_is_a_failure(library):
    text = "The bf16 cases were over tolerance. The reason: cos was kept in bf16. Casting it first fixed it, all pass."
    (draft,) = drafts(library, text)
    assert (draft.title, section(draft.body, "Fix")) == ("cos was kept in bf16", "- Casting it first fixed it")


@pytest.mark.parametrize("name", ["TRACE.md", "trace (1).md"])
def test_a_runs_logs_stay_out_however_its_trace_is_spelled(library, name):
    hand_in(library, {f"run/{name}": PROSE, "run/build.log": "token=k9f8e7d6c5b4"})
    assert not (library.bundle.root / "run").exists()


def test_a_tables_row_numbers_and_placeholders_do_not_name_a_draft(library):
    text = "| 轮次 | 现象 | 原因 | 处理 |\n|-|-|-|-|\n| 2 | 10.1.2.3 上结果不一致 | 缺少同步 | 添加 SetFlag |\n"
    (draft,) = drafts(library, text)
    assert section(draft.body, "Symptom") == "- REDACTED_ADDRESS_1 上结果不一致"
    assert draft.id.startswith("traces/setflag-")
