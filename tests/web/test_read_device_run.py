from django.utils.html import strip_tags
from msgspec.structs import replace

from generator import workflow
from generator.contract import CaseTiming, Device, VendorBuild
from tests.web.conftest import PASSED

MEASURED = replace(PASSED, timing=CaseTiming(12.5, 10.0, "", 26400, 0, "device", reference_us=50.0))


def finished(run, executor, build):
    state = workflow.read_state(run.folder)
    state.request, state.attempts[-1].vendor_build = replace(state.request, executor=executor), build
    workflow.RunFolder(run.folder).save("run", state)
    run.record(state.result())
    return run


def test_a_device_run_is_shown_as_measured(signed_in, make_run):
    run = make_run(verdicts=[MEASURED], device=Device("npu", "ascend950", 0, "Ascend950PR_9589"))
    html = signed_in.get(finished(run, "npu", VendorBuild("built", "bisheng 15")).get_absolute_url()).text
    text = " ".join(strip_tags(html).split())
    for words in ("Passed on an NPU (Ascend950PR_9589)", "Measured time", "50.0 µs, 4.00×", "compiler, bisheng 15"):
        assert words in text
    for words in ("Estimated", "Emulated", "on the emulator"):
        assert words not in text


def test_an_emulated_run_says_why_the_vendors_compiler_did_not_build_it(signed_in, make_run):
    run = finished(make_run(), "emulator", VendorBuild("broken", problem="'acl.h' <missing>"))
    html = signed_in.get(run.get_absolute_url()).text
    assert "&lt;missing&gt;" in html
    assert "Measured time" not in html
