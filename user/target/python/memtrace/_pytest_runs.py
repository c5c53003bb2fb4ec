"""Runs a test that has limits. pytest_memtrace.py has the hooks that lead here.

A test that is over a limit is run again, and judged by that run. Nothing else tells a leak from a
cache that is filled once.
"""
from __future__ import annotations

import contextlib
import gc
import logging
import os
import warnings
from typing import Any, Callable, Iterator

import pytest
from _pytest.runner import runtestprotocol

from . import _control, _findings, _limits, _window

_STRICT_XPASS = "[XPASS(strict)] "
_OUTPUT_FIXTURES = {"capsys", "capsysbinary", "capfd", "capfdbinary", "capteesys"}


class _Run:
    """One setup, call and teardown."""

    def __init__(self, *, window_count: int = 0, is_repeat: bool = False) -> None:
        self.window_count, self.is_repeat = window_count, is_repeat
        self.windows: list[_window.Window] = []
        self.reports: list[Any] = []

    def perform(self, item: Any, cleanup: contextlib.ExitStack) -> bool:
        """Returns whether the test passed. Wider fixtures stay, so that leaks into them show."""
        cleanup.callback(self._close)
        item.stash[_RUN] = self
        try:
            self.reports = runtestprotocol(item, log=False, nextitem=item)
        finally:
            del item.stash[_RUN]
        return len(self.reports) == 3 and all(
            report.passed or str(report.longrepr).startswith(_STRICT_XPASS)
            for report in self.reports)

    def _close(self) -> None:
        for window in self.windows:
            window.close()

    def result(self, max_leak: _limits.Limit | None, *, holders: bool) -> _findings.Result:
        if not self.windows:
            raise _window.NotRecorded("another plugin kept the test's call from memtrace")
        window = self.windows[0]
        if max_leak and window.live_bytes() > max(max_leak.size, _limits.NOISE):
            gc.collect()
            if holders and window.live_bytes() > max(max_leak.size, _limits.NOISE):
                window.take_snapshot()
        return _complete(window.report(imports=False))


_RUN = pytest.StashKey[_Run]()


def _complete(result: _findings.Result) -> _findings.Result:
    for row in result.findings:
        if row["KIND"] == _findings.INCOMPLETE:
            raise _window.NotRecorded(row["FINDING"].removeprefix(_findings.NOT_MEASURED))
    return result


def _reject(_: logging.LogRecord) -> bool:
    return False


@contextlib.contextmanager
def _output_dropped(item: Any) -> Iterator[None]:
    """pytest would keep it in memory, and has the first run's. The test may still ask for it."""
    fixtures = set(getattr(item, "fixturenames", ()))
    with contextlib.ExitStack() as stack:
        if "caplog" not in fixtures:
            for handler in logging.getLogger().handlers:
                if type(handler).__module__ == "_pytest.logging":
                    handler.addFilter(_reject)
                    stack.callback(handler.removeFilter, _reject)
        if "recwarn" not in fixtures:
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = lambda *_, **__: None
        is_in_memory = item.config.getoption("capture") in ("sys", "tee-sys")
        if is_in_memory and not fixtures & _OUTPUT_FIXTURES:
            null = stack.enter_context(open(os.devnull, "w", encoding="utf-8", errors="replace"))
            stack.enter_context(contextlib.redirect_stdout(null))
            stack.enter_context(contextlib.redirect_stderr(null))
        yield


@contextlib.contextmanager
def measuring(item: pytest.Item) -> Iterator[None]:
    """Around the call of a marked test."""
    run = item.stash.get(_RUN, None)
    if not run:
        pytest.fail("memtrace cannot check this test's limits: they were set after its setup "
                    "began, or another plugin runs the test", pytrace=False)
    with contextlib.ExitStack() as stack:
        if run.is_repeat:
            stack.enter_context(_output_dropped(item))
        for _ in range(run.window_count):
            run.windows.append(_window.Window())
            stack.enter_context(run.windows[-1].recording())
        yield


def _read_marker(item: pytest.Item, name: str) -> tuple[_limits.Limit | None, bool]:
    def read(size: object, *, repeat: bool = True) -> tuple[_limits.Limit, bool]:
        return _limits.Limit(name, _limits.parse_size(size)), repeat

    mark = item.get_closest_marker(name)
    try:
        return read(*mark.args, **mark.kwargs) if mark else (None, True)
    except TypeError:
        raise ValueError(f"write it as {name}(size) or {name}(size, repeat=False)") from None


class _Check:
    """The runs of one test, and the verdict on them."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self.first = _Run()
        self.failures: list[str] = []
        self.notes: list[str] = []

    def _judge(self, peaks: list[_limits.Figure], leaks: list[_limits.Figure]) -> None:
        judged = [(limit, figures) for limit, figures in
                  ((self._max_peak, peaks), (self._max_leak, leaks)) if limit]
        root = str(self._item.config.rootpath)
        self.failures = [text for limit, figures in judged
                         for text in limit.failures(figures, root)]
        self.notes = [text for limit, figures in judged for text in limit.doubts(figures)]

    def _repeat(self, first: _findings.Result, cleanup: contextlib.ExitStack) -> None:
        second = _Run(window_count=1, is_repeat=True)
        if not second.perform(self._item, cleanup):
            self.failures.append("This may be a cache that is filled once: the test was run again "
                                 "to tell, but did not pass a second time.")
            return
        earlier = [text.partition("\n")[0] for text in self.failures if text.startswith("max_peak")]
        result = second.result(self._max_leak, holders=True)
        leaks = []
        if self._max_leak:
            first_later = _complete(self.first.windows[1].report(imports=False))
            leaks = list(_limits.net_leaks(result, first, first_later))
        self._judge(_limits.peaks(result), leaks)
        self.notes += [f"{text}, but only in its first run." for text in earlier]

    def _run(self, cleanup: contextlib.ExitStack) -> None:
        try:
            self._max_peak, repeats_peak = _read_marker(self._item, "max_peak")
            self._max_leak, repeats_leak = _read_marker(self._item, "max_leak")
        except ValueError as error:
            self.failures = [f"memtrace: {error}"]
            return
        repeats = repeats_peak and repeats_leak
        _control.require_collector()
        # The second window shows how much of the first run's memory the second run frees.
        self.first.window_count = 2 if repeats and self._max_leak else 1
        if self.first.perform(self._item, cleanup):
            result = self.first.result(self._max_leak, holders=not repeats)
            self._judge(_limits.peaks(result), _limits.leaks(result))
            if self.failures and repeats:
                self._repeat(result, cleanup)

    def run(self) -> None:
        with contextlib.ExitStack() as cleanup:
            try:
                self._run(cleanup)
            except _window.NotRecorded as error:
                self.failures = [f"memtrace could not measure this test: {error}"]
            if not self.first.reports and not self.first.perform(self._item, cleanup):
                self.failures = []  # it was skipped, or has a failure of its own


def _set_failure(item: pytest.Item, report: Any, action: Callable[[], object]) -> None:
    """If `action` raises."""
    failure = pytest.CallInfo.from_call(action, report.when,
                                        reraise=(KeyboardInterrupt, pytest.exit.Exception)).excinfo
    if not failure:
        return
    if str(report.longrepr).startswith(_STRICT_XPASS):
        report.wasxfail = str(report.longrepr).removeprefix(_STRICT_XPASS)
    report.outcome = "skipped" if hasattr(report, "wasxfail") else "failed"
    report.longrepr = item.repr_failure(failure)


def _tear_down_wider_fixtures(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    capture = item.config.pluginmanager.getplugin("capturemanager")
    with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
        item.session._setupstate.teardown_exact(nextitem)


def run_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    """Only the first run is reported."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    check = _Check(item)
    check.run()
    *reports, teardown = check.first.reports
    if check.failures:
        _set_failure(item, reports[-1], lambda: pytest.fail("\n".join(check.failures), False))
    elif check.notes:
        reports[-1].memtrace_notes = check.notes
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)

    is_last = item.session.shouldfail or item.session.shouldstop
    known = len(item._report_sections)
    _set_failure(item, teardown,
                 lambda: _tear_down_wider_fixtures(item, None if is_last else nextitem))
    teardown.sections += [(f"Captured {key} {when}", text)
                          for when, key, text in item._report_sections[known:]]
    item.ihook.pytest_runtest_logreport(report=teardown)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
