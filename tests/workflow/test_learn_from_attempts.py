"""What a run of an outside author teaches, from the judge's real verdicts."""

from generator import workflow
from knowledge_base.learning.learn import learn, learn_fix
from knowledge_base.library import Library

RIGHT = """
import tilelang
import tilelang.ascend.language as T
import torch


@tilelang.jit(target="ascend")
def scale():
    n = T.dynamic("n", "int32")

    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(1):
            with T.SimtVF(threads=64):
                for lane in T.Parallel(64):
                    for step in T.serial(T.ceildiv(n, 64)):
                        if step * 64 + lane < n:
                            y[step * 64 + lane] = T.max(x[step * 64 + lane], 0.0) * 3.25

    return main


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        if x.numel():
            scale()(x.view(-1), y.view(-1))
        return y
"""


def test_a_failure_and_its_fix_become_a_card(new_run, home, tmp_path):
    context, library = new_run(author="outside", waits=True), Library(tmp_path)
    wrong = RIGHT.replace("import tilelang.ascend.language", "import tilelang.language")
    for source, note in ((wrong, ""), (RIGHT, "Used the Ascend dialect.")):
        workflow.submit(context.folder, {"model_new_tilelang.py": source.encode()}, note)
    workflow.run_all(context)
    assert [each.status for each in workflow.feedbacks(context.folder)] == ["failed", "passed"]
    [evidence], [fix] = context.knowledge.evidence, context.knowledge.fixes
    assert (evidence.attempt, learn(library, evidence)) == (2, ["learned/ascend950/authored/elementwise"])
    [card_id] = learn_fix(library, fix)
    card = library.get(card_id)
    assert card.signals == ["AttributeError: module 'tilelang.language' has no attribute 'SimtVF'"]
    assert "-import tilelang.language as T\n+import tilelang.ascend.language as T" in card.body
    assert "Used the Ascend dialect." in card.body
    assert "attempt 2, by an outside author, passed" in card.body
