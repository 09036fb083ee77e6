"""spec.yaml's paradigms replace the inferred ones, however the file is written."""

from typing import get_args

import pytest

from generator import gates
from generator.contract import FailureError, Paradigm, Profile

INFERRED = Profile("complex", "elementwise", ["Elementwise"], ["add"], ["float32"])
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 80))


@pytest.fixture
def read(tmp_path):
    def profile(content):
        (tmp_path / "spec.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return gates.with_spec(INFERRED, gates.spec_file(tmp_path))

    return profile


@pytest.mark.parametrize(
    "content",
    [
        "schema_version: 1\nop:\n  name: f\n  paradigms: [Reduction, NumericalStable]  # two\ninputs: []",
        "\ufeffop:\r\n  paradigms:\r\n    - reduction\r\n    - NUMERICAL_STABLE\r\n    - Reduction\r\n",
        "Op:\n\xa0\xa0Paradigms: Reduction, numerical stable,",
        "# 归约\nop: {paradigms: [Reduction, NumericalStable]}".encode("gbk"),
        BOMB + "mine: &mine [Reduction, NumericalStable]\nop: {paradigms: *mine}",
        "run: !!python/object/apply:sys.exit [1]\nop: {paradigms: [Reduction, NumericalStable]}",
    ],
    ids=["clean", "windows", "pasted", "gbk", "bomb", "tag"],
)
def test_the_paradigms_are_replaced(read, content):
    profile = read(content)
    assert (profile.paradigms, profile.inferred_paradigms) == (["Reduction", "NumericalStable"], ["Elementwise"])


def test_every_name_is_known_and_stateful_alone_is_elementwise(read):
    assert read(f"op: {{paradigms: [{', '.join(get_args(Paradigm))}]}}").paradigms == list(get_args(Paradigm))
    assert read("op: {paradigms: Stateful}").paradigms == ["Elementwise", "Stateful"]


@pytest.mark.parametrize("content", ["", "hidden_size: 4096"])
def test_a_file_about_something_else_changes_nothing(read, content):
    assert read(content) == INFERRED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("op:\n  paradigms:\n    - Reducton", "spec.yaml:3: 'Reducton' is not a paradigm. Did you mean Reduction?"),
        ("op: {paradigms: [7]}", "Use: Elementwise, Broadcast"),
        ("op: {paradigms: []}", "is empty"),
        ("op:\n  paradigms:\n", "is empty"),
        ("op: {paradigm: [Reduction]}", "no `paradigms` under `op`"),
        ("paradigms: [Reduction]", "no `paradigms` under `op`"),
        ("op: {paradigms: Padding, paradigms: Sparse}", "appears twice"),
        ("op:\n\tparadigms: Padding", "not tabs"),
        ("op: {paradigms: Padding}\n---\nop: {}", "not valid YAML"),
        ("op: {paradigms: Padding}".encode("utf-16"), "Save it as UTF-8"),
        (BOMB + "op: {paradigms: *a79}", "list of names"),
        ("op: {paradigms: &self [*self]}", "list of names"),
        ("[" * 40 + "]" * 40, "nested more than"),
        ("#" * 300_000, "limit of 256 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_spec_is_bad_input(read, content, message):
    with pytest.raises(FailureError) as raised:
        read(content)
    assert raised.value.failure.kind == "bad_spec" and message in raised.value.failure.message
