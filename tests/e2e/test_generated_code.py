"""Frames of JIT compilers, named by perf-PID.map, and of Go."""
import re
import time
from pathlib import Path

import pytest

from harness import machine
from harness.report import frames

MIB = 1 << 20


def remove_maps(recording):
    for path in re.findall(r"^/tmp/perf-\d+\.map$", recording.target.stdout, re.MULTILINE):
        Path(path).unlink()
    return recording


def large_rows(report):
    return [row for row in report.rows("TOP ALLOCATORS") if row["BYTES"] >= MIB]


def test_each_process_has_its_own_names_and_copies_share_a_row(tracer):
    recording = tracer.collect("sh", "-c", "jit-double 'JS:*get size /my app/a.js:12:5'; "
                               "jit-double 'void app.Cache.fill(int)'")
    rows = large_rows(remove_maps(recording).report())
    assert {(row["FUNCTION"], row["SOURCE"], row["COUNT"], frames(row)[1]) for row in rows} == {
        ("get size", "/my app/a.js:12", 2, "main"), ("void app.Cache.fill(int)", "", 2, "main")}


@pytest.mark.needs("namespaces")
def test_map_is_found_in_the_programs_namespaces(tracer):
    tracer.copy_program("jit-double", "app")
    recording = tracer.launch(*tracer.unshare("--pid", "--fork"), "sh", "-c",
                              "mount -t tmpfs none /tmp && exec ./app inside wait")
    recording.target.expect("/tmp/perf-1.map")
    deadline = time.monotonic() + machine.PATIENCE
    # The namespace must still be there when memtrace meets the first frame.
    report = [tracer.memtrace, "report", "-i", *tracer.sessions(), "--json", "--print-only"]
    while '"inside <- ' not in tracer.output("sh", "-c", '"$@" 2>&1 || true', "sh", *report):
        assert time.monotonic() < deadline
    recording.target.resume()
    assert {frames(row)[0] for row in large_rows(recording.finish().report())} == {"inside"}


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("kind", ["link", "fifo", "stale"])
def test_map_that_is_not_the_programs_own_is_ignored(tracer, kind):
    change = {"link": "ln -sf $PWD/other $map", "fifo": "mkfifo $map",
              "stale": "cp other $map; touch -d 2001-01-01 $map"}[kind]
    tracer.write("other", "10000000 40 foreign\n")
    recording = tracer.collect("sh", "-c", f"map=/tmp/perf-$$.map; echo $map; {change}; "
                               "exec jit-double")
    rows = large_rows(remove_maps(recording).report())
    after_call = 0x10000006 if machine.IS_X86 else 0x1000000c
    assert {frames(row)[0] for row in rows} == {hex(after_call), hex(after_call + 32)}


def test_go_line_that_calls_c(tracer):
    rows = large_rows(tracer.collect("through-cgo").report())
    assert {(row["FUNCTION"], row["SOURCE"].rpartition("/")[2]) for row in rows} == {
        ("main.fill", "through_cgo.go:10"), ("main.fill", "through_cgo.go:11")}
    for row in rows:
        assert re.search(r"<- main.fill <- main.main <- runtime.main <- runtime.goexit\S*$",
                         row["CALL STACK"])
