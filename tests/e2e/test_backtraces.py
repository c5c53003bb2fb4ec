"""The program's own unwinder, and gdb, get from inside a hooked call to its caller."""
import re
import signal
from pathlib import Path

import pytest

from harness import machine
from harness.process import wait_until

pytestmark = pytest.mark.engine("ptrace")
THRESHOLDS = pytest.mark.parametrize("threshold", [0, None], ids=["every_block", "default"])
OWN_ALLOCATOR = ["--probe", "alloc:own_allocator,size=arg1,ptr=ret"]


def assert_never_cut(output):
    counts = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", output)}
    assert counts["in_hooks"] > 100, counts
    assert (counts["cut"], counts["wrong_registers"]) == (0, 0), counts


def start_gdb(tracer, *target, commands):
    machine.installed("gdb")
    # libc's debug information takes it a second to read.
    return tracer.start("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", *target,
                        *(word for command in commands for word in ("-ex", command)))


def run_under_gdb(tracer, target, before=(), after=()):
    """Resumes the target, and prints the stack at its next stop."""
    pid = re.search(r"ready (\d+)", target.expect("ready").stdout)[1]
    status = Path(f"/proc/{pid}/status")
    wait_until(lambda: "TracerPid:\t0\n" in status.read_text(), "the supervisor to detach")
    commands = [*before, "shell echo attached", "continue", "bt", *after]
    gdb = start_gdb(tracer, "-p", pid, commands=commands).expect("attached")
    target.resume()
    return gdb


def assert_finds_culprit(gdb):
    functions = re.findall(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?([^\s(]+)", gdb.finish().stdout,
                           re.MULTILINE)
    assert functions[-2:] == ["culprit", "main"], gdb
    assert functions.count("culprit") == 1, gdb


@THRESHOLDS
@pytest.mark.parametrize("program", ["backtraces", "backtraces-static"])
def test_signal_handler_unwinds_from_every_instruction(tracer, program, threshold):
    recording = tracer.collect(program, "step", options=OWN_ALLOCATOR, threshold=threshold)
    assert_never_cut(recording.target.stdout)


def test_unwinding_works_after_a_second_attach_and_a_kill(tracer):
    target = tracer.start("backtraces", "ready", "step").expect("ready")
    tracer.attach(target).interrupt()
    tracer.attach(target).collector.signal(signal.SIGKILL).wait()
    assert_never_cut(target.finish().stdout)


@pytest.mark.parametrize("call, size, threshold", [
    ("malloc", 5000, 0), ("malloc", 100, None), ("calloc", 100, None),
    ("realloc", 100, 0), ("free", 0, 0), ("aligned_alloc", 5000, None), ("new", 100, 0),
    ("new", 100, None), ("mprotect", 0, None), ("cudaMalloc", 0, None),
])
def test_gdb_finds_the_caller_of_a_call_that_crashes(tracer, call, size, threshold):
    program = "backtraces" if threshold == 0 else "backtraces-framed"
    recording = tracer.launch(program, "ready", "damage", call, size, threshold=threshold)
    assert_finds_culprit(run_under_gdb(tracer, recording.target, after=["kill"]))


def test_gdb_finds_the_caller_in_a_core(tracer):
    """gdb writes it, as the kernel may send its own anywhere."""
    recording = tracer.launch("backtraces", "ready", "damage", "malloc", 5000, threshold=None)
    run_under_gdb(tracer, recording.target, after=["gcore crashed", "kill"]).finish()
    assert_finds_culprit(start_gdb(tracer, tracer.programs / "backtraces", "crashed",
                                   commands=["bt"]))


def test_gdb_finds_the_caller_of_a_hook_that_waits(tracer):
    target = tracer.start("backtraces-framed", "ready", "seteuid", 0).expect("ready")
    tracer.attach(target, threshold=None)
    assert_finds_culprit(run_under_gdb(tracer, target, ["catch syscall futex"], ["kill"]))
