"""The pytest plugin of memtrace-python(7). The package is imported only for a marked test."""
from __future__ import annotations

from typing import Any, Iterator

import pytest

_MARKERS = {
    "max_peak": "fail if the test holds more than this much memory at once, such as '24 MiB'",
    "max_leak": "fail if each run of the test leaves more than this much memory allocated",
}


def _is_marked(item: pytest.Item) -> bool:
    return any(mark.name in _MARKERS for mark in item.iter_markers())


def pytest_configure(config: pytest.Config) -> None:
    for name, text in _MARKERS.items():
        config.addinivalue_line("markers", f"{name}(size, *, repeat=True): {text}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if not _is_marked(item):
        return None
    if not hasattr(pytest, "StashKey"):
        raise pytest.UsageError(f"memtrace's markers need pytest 7 or later, and this is "
                                f"{pytest.__version__}")
    from memtrace import _pytest_runs
    _pytest_runs.run_protocol(item, nextitem)
    return True


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    if not _is_marked(item):
        yield
        return
    from memtrace import _pytest_runs
    with _pytest_runs.measuring(item):
        yield


def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    # Only a test that may be run again is its own successor. Its own fixtures must still go.
    if nextitem is item:
        parent: Any = item.parent
        item.session._setupstate.teardown_exact(parent)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    noted = [report for report in terminalreporter.stats.get("passed", [])
             if getattr(report, "memtrace_notes", None)]
    if noted:
        terminalreporter.section("memtrace")
    for report in noted:
        for note in report.memtrace_notes:
            terminalreporter.line(f"{report.nodeid}: {note}")
