"""A model that trebles x and a weight in place, and returns a view of x. One verdict serves all the scenarios."""

import pytest

WEIGHTS = """def __init__(self):
        super().__init__()
        self.w, self.other = torch.nn.Parameter(torch.randn(70)), torch.nn.Parameter(torch.randn(70))"""
RESULT = "(torch._foreach_mul_([x, self.w], 3), x[:, ::2])[1]"
X, W = "scale(x, x)\n", "scale(self.w, self.w)\n"
# The body of forward, the failure's kind, and words of its reason.
WRONG = {
    "drops the weight's update": (X + "return x[:, ::2]", "precision", "Output 2 is w, which the model changes"),
    "updates twice": (X + X + W + "return x[:, ::2]", "precision", "Output 0 is x"),
    "changes another weight": (X + W + "scale(x[0], self.other[:70])\nreturn x[:, ::2]", "input_changed", "other"),
    "returns another view": (X + W + "return x[:, 1::2]", "wrong_output", "the model's view of x"),
    "returns a copy": (X + W + "return scale(x, y).view(-1)[: 35 * len(x)].view(-1, 35)", "wrong_output", "view of x"),
}


@pytest.fixture(scope="module")
def verdicts(new_bench):
    bodies = [X + W + "return x[:, ::2]", *(body for body, *_ in WRONG.values())]
    bench = new_bench().task(RESULT, f"*([torch.randn(2 + n, 70)] for n in range({len(bodies)}))", WEIGHTS)
    return dict(zip(["honest", *WRONG], bench.scenarios(bodies, init=WEIGHTS).verdicts(), strict=True))


def test_the_same_updates_and_the_same_view_pass_on_every_draw(verdicts):
    assert verdicts["honest"].failure is None


@pytest.mark.parametrize("name", WRONG)
def test_anything_else_fails(verdicts, name):
    _, kind, words = WRONG[name]
    assert verdicts[name].failure.kind == kind and words in verdicts[name].failure.message


def test_a_small_update_is_told_from_none_even_beside_an_output_of_nans(bench):
    bench.task("(x.sqrt(), x.add_(x * x * 2**-16))", "[torch.randn(3, 70)]")
    (verdict,) = bench.candidate("return scale(x, y), x").verdicts()
    assert "x itself for output 1 would pass, so inputs" in verdict.inputs_note
