"""What a program does to its own files, or asks for without end, must not bring memtrace down."""
import os
import pwd

import pytest

from harness.machine import LOADER, installed
from harness.report import Report, frames

on_ptrace = pytest.mark.engine("ptrace")

DRIVER_DOUBLE = "int cuMemCreate(long *handle, long size, int *place) { *handle = 1; return 0; }"
DRIVER_USER = """
int cuMemCreate(long *, long, int *);
int main(void) {
    long handle;
    for (int i = 0; i < 66000; i++)
        cuMemCreate(&handle, 1, (int[]){1, 0, 1, 0});
}
"""


def test_file_that_is_written_to_meanwhile_gives_no_names(tracer):
    program = tracer.copy_program("heap", "copy")
    # Linux lets nobody write to a program that it has started itself.
    recording = tracer.launch(LOADER, program, "ready", "early")
    recording.target.expect("ready")
    os.truncate(program, program.stat().st_size - 1000)
    report = recording.finish().report()
    assert "copy was written to while it was traced" in report.notes
    report.assert_complete()


@on_ptrace
def test_huge_file_is_left_out(tracer):
    program = tracer.copy_program("heap", "copy")
    os.truncate(program, 17 << 30)
    tracer.collect(program, "early").report().assert_incomplete("copy is larger than 16.0 GiB")


@pytest.mark.needs("root")
@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_link_leads_root_only_to_what_the_programs_owner_may_read(workspace, mode):
    program = workspace.copy_program("heap", "copy")
    workspace.run(installed("objcopy"), "--only-keep-debug", "copy", "copy.debug")
    workspace.run(installed("objcopy"), "--strip-all", "--add-gnu-debuglink=copy.debug", "copy")
    (workspace.folder / "copy.debug").chmod(mode)
    os.chown(program, pwd.getpwnam("nobody").pw_uid, -1)
    collector = workspace.run(workspace.memtrace, "profile", program, "early")
    report = Report(*workspace.folder.glob("memtrace-*"), collector)
    (row,) = report.rows("TOP ALLOCATORS", layer="heap")
    assert (frames(row)[0] == "early") == (mode == 0o644)


def test_recording_stops_when_memtrace_takes_too_much_memory(tracer):
    command = tracer.command("heap", "ready", "late")
    collector = tracer.start("prlimit", f"--rss={1 << 20}", *command)
    collector.expect("recording has stopped", on_stderr=True).finish()
    assert "late" in collector.stdout
    tracer.report(*tracer.sessions()).assert_incomplete("memtrace itself took .*ulimit -m")


@on_ptrace
def test_double_gives_one_handle_without_end(tracer):
    tracer.write("double.c", DRIVER_DOUBLE)
    tracer.write("user.c", DRIVER_USER)
    tracer.run("gcc", "-shared", "-fPIC", "-o", "libcuda.so.double", "double.c")
    tracer.run("gcc", "user.c", "./libcuda.so.double")
    report = tracer.collect("./a.out").report()
    assert report.ledger(layer="device")["ALLOCATION COUNT"] == 66000
