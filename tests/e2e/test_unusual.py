"""Programs and circumstances that are hard on a recorder inside the process."""
import signal

import pytest

from harness.report import frames
from harness.tracer import each_threshold  # noqa: F401

pytestmark = pytest.mark.long_if(tracer="uprobe", each_threshold=None)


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
    assert float(report.details["Whole Stacks (%)"]) == 100
    for row in report.rows("TOP ALLOCATORS", function="coroutines"):
        assert frames(row)[:2] == ["coroutines", "main"] and frames(row)[-1] == "_start"


def test_generated_code_is_walked_by_its_frame_pointer_or_the_summary_asks_for_one(tracer):
    recording = tracer.collect("unusual", "jit_with_frame_pointer", "jit_without_frame_pointer")
    report = recording.report()
    stacks = [frames(row) for row in report.rows("TOP ALLOCATORS", function="from_generated_code")]
    assert sorted((stack[2], stack[-1]) for stack in stacks) == [
        ("[unwinding failed]", "[unwinding failed]"), ("run_generated", "_start")]
    assert "such as a JIT compiler's" in report.screen


@pytest.mark.engine("ptrace")
def test_arena_that_free_makes_is_no_leak(tracer):
    report = tracer.collect("unusual", "thread_that_only_frees").report()
    for section, is_there in ("TOP ALLOCATORS", True), ("LIVE AT END", False):
        assert any("only_free" in frames(row) for row in report.rows(section, None)) == is_there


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
