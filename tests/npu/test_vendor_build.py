from generator import workflow


def test_an_emulated_run_is_also_built_with_bisheng_once(host, run):
    assert workflow.result(run("emulator")).vendor_build.status == "built"
    host.behave(compiler="refuses")  # so that a second build would fail
    folder = run("emulator")
    result = workflow.result(folder)
    assert (result.vendor_build.status, result.executed_on, result.soc) == ("built", "emulator", None)
    assert result.timing.method == "model"
    assert "CANN 9.1.0. Not run on an NPU." in (folder / "task/kernel/README.md").read_text()


def test_bishengs_error_is_the_kernels_and_names_its_line(host, run):
    host.behave(compiler="refuses")
    folder = run("emulator", name="unbuilt")
    result = workflow.result(folder)
    assert (result.failure.failure_class, result.failure.kind, result.vendor_build.status) == ("A", "build", "failed")
    file, line = result.failure.place.split(":")
    assert "asc_init" in (folder / "task" / file).read_text().splitlines()[int(line) - 1]


def test_a_broken_cann_is_not_the_kernels_fault(host, run):
    host.behave(compiler="broken")
    emulated = workflow.result(run("emulator", name="unbuilt"))
    assert (emulated.failure, emulated.cases.passed, emulated.vendor_build.status) == (None, 2, "broken")
    assert "acl/acl.h" in emulated.vendor_build.problem
    assert workflow.result(run(name="unbuilt")).failure.failure_class == "B"
