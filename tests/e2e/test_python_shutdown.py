"""A Python process ends where its interpreter begins to shut down."""
import shutil

import pytest

from harness import machine

DEBIAN = "/usr/bin/python3"  # static and stripped
BLOCK, TOUCHED = 1001 << 12, 64 << 20
KEPT = {"held_by_global", "made_by_late_thread", "made_by_handler"}
OPTIONS = ["--sample-interval", 0]


def script(tracer):
    return shutil.copy(machine.CHECKOUT / "tests/programs/python/shutdown.py", tracer.folder)


def collect(tracer, *command, options=(), status=0):
    return tracer.collect(*command, threshold="30k", options=[*OPTIONS, *options], status=status)


def blocks(report, section="LIVE AT END", layer="heap"):
    return {row["FUNCTION"] for row in report.rows(section, layer) if row["BYTES"] == BLOCK}


def rss_at_end(report):
    (row,) = [row for row in report.rows("PROCESS MEMORY", None) if row["WHEN"] == "end"]
    return row["RSS"]


def assert_ends_at_shutdown(report, kept, layer="heap"):
    assert blocks(report, layer=layer) == kept
    assert blocks(report, "TOP ALLOCATORS", layer) == kept | {"freed_by_handler"}
    report.assert_complete()


@pytest.mark.parametrize("ending", ["return", "daemon"])  # they reach different hooks first
@pytest.mark.parametrize("version", machine.PYTHON_VERSIONS)
@pytest.mark.long_if(tracer="uprobe", version=["3.10", "3.11", "3.12", "3.13", "3.13t"])
def test_each_version(tracer, version, ending):
    python = machine.python_home(version) / "bin/python"
    report = collect(tracer, python, "-S", script(tracer), ending).report()
    assert_ends_at_shutdown(report, KEPT | {"held_by_daemon"} if ending == "daemon" else KEPT,
                            "mapping" if "t" in version else "heap")
    assert rss_at_end(report) > TOUCHED


@pytest.mark.parametrize("ending, status", [("exit", 3), ("raise", 1)])
def test_other_endings(tracer, ending, status):
    recording = collect(tracer, DEBIAN, "-S", script(tracer), ending, status=status)
    assert_ends_at_shutdown(recording.report(), KEPT)


def test_with_no_python_frames_and_no_signal_handler(tracer):
    recording = collect(tracer, "env", "--ignore-signal=INT", DEBIAN, "-S", script(tracer),
                        "return", options=["--call-stack=c"])
    rows = recording.report().rows("LIVE AT END")
    assert sum(row["COUNT"] for row in rows if row["BYTES"] % BLOCK == 0) == len(KEPT)


@pytest.mark.smoke("6.1")
def test_attached(tracer):
    target = tracer.start(DEBIAN, "-S", script(tracer), "daemon").expect("ready")
    recording = tracer.attach(target, threshold="30k", options=OPTIONS)
    target.finish()
    assert_ends_at_shutdown(recording.finish().report(), KEPT | {"held_by_daemon"})


def test_through_shutdown(tracer):
    recording = collect(tracer, DEBIAN, "-S", script(tracer), "return",
                        options=["--through-shutdown"])
    report = recording.report()
    assert not blocks(report)
    assert len(blocks(report, "TOP ALLOCATORS") - KEPT - {"freed_by_handler"}) == 1  # __del__
    assert rss_at_end(report) < TOUCHED


def test_marks_and_failures_count_after_it(tracer):
    program = tracer.write("late.py", """
import memtrace
class Late:
    def __del__(self, mark=memtrace.mark, allocate=bytearray):
        mark("late")
        allocate(1 << 60)
late = Late()
""")
    report = collect(tracer, DEBIAN, "-S", program).report()
    assert [row["TEXT"] for row in report.rows("MARKS", None)] == ["late"]
    assert report.ledger()["FAILED COUNT"] == 1
    assert report.details["Unmatched Releases"] == 0


def collect_with_libpython(tracer, program):
    home = machine.python_home("3.14")
    return collect(tracer, "env", f"PYTHONHOME={home}", program, home / "lib/libpython3.14.so.1.0",
                   "-S", script(tracer), "return").report()


def test_double_of_an_interpreter_that_is_built_with_a_shared_library(tracer):
    program = shutil.copy(tracer.programs / "python-host", tracer.folder / "python3.14")
    assert_ends_at_shutdown(collect_with_libpython(tracer, program), KEPT)


def test_a_host_goes_on_after_python(tracer):
    report = collect_with_libpython(tracer, "python-host")
    assert not blocks(report)
    assert report.row("after_python")["COUNT"] == 1
