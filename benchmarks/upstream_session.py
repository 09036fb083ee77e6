"""The script that upstream_tests.py gives to `opwright emulate`: pytest, with a plugin that watches each test."""

import faulthandler
import os
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from upstream_results import Result, load, save

from generator.contract import FailureError
from generator.emulator import device, emulate


class Watcher:
    def __init__(self, results: Path, limit: float) -> None:
        self.results, self.limit, self.errors = results, limit, os.dup(2)
        self.current, self.reached_device = Result("", "passed"), False
        run, alias = emulate.run, device._alias

        def counted_run(*arguments: Any) -> Any:
            self.current.launches += 1
            return run(*arguments)

        def noticed_alias(*arguments: Any) -> Any:
            self.reached_device = True
            return alias(*arguments)

        emulate.run, device._alias = counted_run, noticed_alias  # type: ignore[assignment]

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        done = load(self.results)
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            save(self.results, Result(report.nodeid, report.outcome, report.longreprtext.splitlines()[-1]))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        save(self.results, Result(item.nodeid, "failed", f"crashed, or ran for over {self.limit:g} s"))
        self.current, self.reached_device, start = Result(item.nodeid, "passed"), False, time.process_time()
        faulthandler.dump_traceback_later(self.limit, exit=True, file=self.errors)  # works inside native code too
        finished = yield
        faulthandler.cancel_dump_traceback_later()
        result = self.current
        stopped = result.outcome == "not modelled" or (result.outcome == "failed" and self.reached_device)
        result.on_device, result.seconds = result.launches > 0 or stopped, time.process_time() - start
        save(self.results, result)
        return finished

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is None or self.current.outcome != "passed":
            return
        error = call.excinfo.value
        self.current.outcome = _outcome(error)
        self.current.reason = " ".join(f"{type(error).__name__}: {error}".split())[:400]


def _outcome(error: BaseException) -> str:
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return "skipped"
    if isinstance(error, FailureError) and error.failure.kind == "not_modelled":
        return "not modelled"
    return "not modelled" if isinstance(error, device.NotModelledError) else "failed"


if __name__ == "__main__":
    results, limit, *files = sys.argv[1:]
    sys.path.append(str(Path.cwd()))  # the tests import `examples` and `testing` as packages
    options = ["-q", "--tb=short", "--disable-warnings", "--continue-on-collection-errors", "-m", "not pto"]
    options.append("--rootdir=.")  # or a test's name would depend on which others run with it
    without = ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
    status = pytest.main([*options, *without, *files], [Watcher(Path(results), float(limit))])
    sys.exit(status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED))
