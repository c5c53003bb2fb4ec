"""Where memtrace cannot see everything, a figure is still right or the session says so."""
import pytest

from harness.report import Report
from harness.tracer import Tracer
from test_drivers import NVIDIA, assert_exact, drm, launch

PYTHON = "/usr/bin/python3"
NOT_SET_UP = "memtrace package was not set up"
HIDE_DEBUG_FILES = '{ [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug; } && exec "$@"'


@pytest.mark.parametrize("python, options", [
    ([PYTHON, "-I"], ["--level", "op"]), ([PYTHON, "-S"], ["--analysis", "decompose"]),
    (["env", "-i", PYTHON], ["--steps", "1"])], ids=["isolated", "no_site", "no_environment"])
def test_pytorch_double_without_the_package_is_a_gap(tracer: Tracer, python: list[str],
                                                     options: list[str]) -> None:
    script = f"import ctypes; ctypes.CDLL('{tracer.programs}/plugins/libc10.so.double')"
    recording = tracer.collect(*python, "-c", script, options=options, threshold="1m")
    recording.report().assert_incomplete(f"{NOT_SET_UP}.*operators.*without -I")


def test_attach_cannot_give_the_call_trace(tracer: Tracer) -> None:
    target = tracer.start(PYTHON, "-uc", "print('ready'); input()").expect("ready")
    recording = tracer.attach(target, options=["--events", "traceback"], threshold="1m")
    recording.interrupt().report().assert_incomplete(f"{NOT_SET_UP}.*Python calls.*Launch")


@pytest.mark.parametrize("flags, options, is_noted", [
    ("-Ec", ["--analysis", "leaks"], True), ("-Ec", [], False), ("-c", ["--level", "op"], False)])
def test_package_that_had_nothing_to_record_is_no_gap(tracer: Tracer, flags: str,
                                                      options: list[str], is_noted: bool) -> None:
    report = tracer.collect(PYTHON, flags, "import os; os.fork() and os.wait()", options=options,
                            threshold="1m").report()
    report.assert_complete()
    assert (NOT_SET_UP in report.notes) == is_noted


def test_time_zone_is_suppressed_without_debug_symbols(tracer: Tracer) -> None:
    command = tracer.command("--cutoff", 0, "--", "local-time", "read_clock", "leak_stream",
                             verb="profile")
    process = tracer.run(*tracer.unshare(), "sh", "-c", HIDE_DEBUG_FILES, "sh", *command)
    report = Report(*tracer.sessions(), process)
    suppressed = [row["CALL STACK"] for row in report.rows("SUPPRESSED")]
    assert any("read_clock" in stack for stack in suppressed)
    assert not any("__tzfile_read" in stack for stack in suppressed), "debug symbols were found"
    [leak] = report.rows("LIVE AT END")
    assert "leak_stream" in leak["CALL STACK"]


def test_driver_double_follows_close_range(tracer: Tracer) -> None:
    assert_exact(launch(tracer, "drivers-kernel", "closed_range", **drm("vgem")), "drm:card0")


@pytest.mark.parametrize("scenario, cause", [("unseen_copy", "copy of a descriptor"),
                                             ("unseen_close", "still taken to be in use")])
def test_driver_double_with_an_unseen_descriptor_change_is_a_gap(tracer: Tracer, scenario: str,
                                                                 cause: str) -> None:
    report = launch(tracer, "drivers-kernel", scenario, **drm("vgem")).finish().report()
    report.assert_incomplete(cause)


def test_driver_double_with_a_foreign_buffer_is_exact(tracer: Tracer) -> None:
    assert_exact(launch(tracer, "drivers-kernel", "foreign_buffer", **drm("vgem")), "drm:card0")


def test_dma_heap_double_explains_a_release_by_close(tracer: Tracer) -> None:
    recording = launch(tracer, "drivers-kernel", "dma_heap", node="system", subsystem="dma_heap")
    report = recording.finish().report()
    report.assert_complete()
    assert "a mapping or another process may have kept it (1 time)" in report.notes


def test_nvidia_double_wrapped_allocation_is_a_gap(tracer: Tracer) -> None:
    report = launch(tracer, "drivers-nvidia", "v580", "wrapped", **NVIDIA).finish().report()
    report.assert_incomplete(r"command 0x2b was left out.*XFER_CMD \(1 time")
    assert report.notes.count("XFER_CMD") == 1
