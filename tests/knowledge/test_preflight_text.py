"""Preflight for a task in words, a model's source or a log."""

import random

import msgspec
import pytest

from knowledge_base.briefing import Task, brief
from knowledge_base.clues import clues_in

MODEL = """\
import torch
open({marker!r}, "w")

class Model(torch.nn.Module):
    def forward(self, x, w):
        return torch.softmax(x @ w, dim=-1)

def get_inputs():
    return [torch.randperm(4), torch.randn(4, 4)]
"""


@pytest.fixture
def known(library, save):
    save(library, "quartz", "## Symptom\n\nfault 731905\n\n## Fix\n\n```\nanneal()\n```", title="Quartz lattice fault")
    save(
        library, "basalt", "## 症状\n\nbasalt column mismatch\n\n## 正确做法\n\n冷却。", title="Basalt column mismatch"
    )
    return library


def test_each_error_of_a_long_log_gets_its_fix(known):
    noise = "".join(f"[INFO] 2027-01-02 09:00:{n % 60:02} loading shard {n}\n" for n in range(3000))
    repeated = "".join(f"\x1b[31m[ERROR]\x1b[0m core {n}: quartz lattice fault 731905\n" for n in range(48))
    briefing = brief(known, Task(f"{noise}{repeated}{noise}/opt/build/op.cpp:12:3: error: basalt column mismatch\n"))
    assert briefing.read_as == "log" and briefing.confident
    assert {card.id: card.fix for card in briefing.cards} == {"quartz": "```\nanneal()\n```", "basalt": "冷却。"}


def test_a_model_is_read_and_never_run(live, tmp_path):
    source = MODEL.format(marker=str(tmp_path / "ran"))
    briefing = brief(live, Task(source))
    assert briefing.read_as == "model" and not (tmp_path / "ran").exists()
    assert {"guides/matmul", "guides/row_reductions"} <= {card.id for card in briefing.cards}
    assert "randperm" not in " ".join(clues_in(source).queries)
    assert clues_in("\ufeff" + source.replace("\n", "\r\n")) == clues_in(f"```python\n{source}```") == clues_in(source)
    assert clues_in("def forward" + "(" * 50_000).kind == "task"


def test_it_says_when_nothing_is_known(known):
    briefing = brief(known, Task("sourdough starter smells of acetone"))
    assert not briefing.confident and not briefing.cards and "Nothing is known" in briefing.message


def test_a_fragment_that_fits_anything_is_not_asked_about_alone():
    assert len(clues_in("sourdough smells of acetone, build failed").queries) == 1
    assert clues_in("error 731905\nBuild failed").queries[1:] == ["error 731905"]


def test_it_offers_replacements_but_no_submitted_draft(known, save):
    save(known, "draft", title="Obsidian shard overflow", status="draft")
    save(known, "to_draft", title="Obsidian shard overflow", status="deprecated", replaced_by="draft")
    save(known, "old", title="Pumice float error", status="deprecated", replaced_by="quartz")
    hidden = brief(known, Task("obsidian shard overflow"))
    assert not hidden.cards and not hidden.leads
    assert [card.id for card in brief(known, Task("pumice float error")).cards] == ["quartz"]


def test_the_budget_bounds_the_whole_answer_and_is_used(library, save):
    generator = random.Random(0)
    for number in range(5):
        fix = "".join(generator.choices(['"', "\\", "对齐", "😀", "\t", "word ", "\x01", "x\n"], k=3000))
        save(library, f"{'长' * 20 * number}{number}", f"## Fix\n\n{fix}", title="Quartz lattice " + "题" * 60 * number)
    for budget in (512, 513, 4096, *generator.sample(range(512, 9000), 20)):
        for task in ("quartz lattice", "quartz sourdough marmalade acetone"):
            assert len(msgspec.json.encode(brief(library, Task(task, budget)))) < budget
    briefing = brief(library, Task("quartz lattice"))
    assert len(msgspec.json.encode(briefing)) > 3500 and all(card.cut for card in briefing.cards)
    assert len(briefing.cards) + briefing.omitted == 4
