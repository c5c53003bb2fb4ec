"""Programs and circumstances that are hard on a recorder inside the process."""
import signal

import pytest

from harness.report import frames


@pytest.fixture(params=["launched", "attached"])
def record(request, tracer):
    if request.param == "launched":
        return lambda *scenarios: tracer.collect("unusual", *scenarios)
    return lambda *scenarios: tracer.follow("unusual", "ready", *scenarios)


def test_hundreds_of_brief_threads(record):
    recording = record("brief_threads")
    report = recording.report()
    recording.truth().assert_sites(report)
    assert report.sites()["brief_thread"][0] == 1200
    report.assert_complete()


def test_coroutines_have_stacks_of_their_own(record):
    recording = record("coroutines")
    report = recording.report()
    recording.truth().assert_exact(report)
    stack = frames(report.row("take_turn"))
    assert stack[:2] == ["take_turn", "run_coroutine"] and "main" not in stack
    for row in report.rows("TOP ALLOCATORS", function="coroutines"):
        assert frames(row)[:2] == ["coroutines", "main"] and frames(row)[-1] == "_start"


@pytest.mark.engine("ptrace")
def test_program_that_enters_strict_seccomp(tracer):
    """Its events fill the ring many times, and it may make no system call to wait."""
    recording = tracer.collect("unusual", "strict_seccomp", options=["--buffer-size", "1M"])
    report = recording.report()
    assert report.sites()["strict_seccomp"][0] == recording.truth().facts["count"]
    assert report.sites("LIVE AT END") == {}
    assert "seccomp" in report.notes
    report.assert_complete()


@pytest.mark.engine("ptrace")
def test_program_goes_on_while_memtrace_is_stopped_and_the_loss_is_told(tracer):
    recording = tracer.launch("heap", "ready", "churn", "done", options=["--buffer-size", "64k"])
    recording.target.expect("ready")
    recording.collector.signal(signal.SIGSTOP)
    recording.target.resume().expect("done")
    recording.collector.signal(signal.SIGCONT)
    report = recording.finish().report()
    assert "events were lost" in recording.collector.stderr
    assert report.details["Lost Events"] > 0
    assert report.details["Complete"] == "no"
    assert "lost" in report.screen
