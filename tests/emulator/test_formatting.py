from generator.emulator.formatting import formatted

TERM = "(((int64_t)min((16384 / pitch), 16)) * (int64_t)64)"
CALL = f"copy((__ubuf__ float*)(&x[{' + '.join([TERM] * 6)}]), 1, {' - '.join([TERM] * 5)});"


def test_a_long_statement_is_wrapped_where_it_stood_and_keeps_every_token():
    source = f"void f() {{\n{CALL}\n}}\nvoid g(int a) {{\nif (a) {{\n{CALL}\n}}\n}}\n"
    lines = formatted(source).splitlines()
    assert "".join("".join(lines).split()) == "".join(source.split())
    assert max(map(len, lines)) <= 120
    assert [line.index("copy((__ubuf__ float *)") for line in lines if "copy" in line] == [2, 4]
    assert all(line.endswith(tuple(",+-*/;{}(")) for line in lines)
