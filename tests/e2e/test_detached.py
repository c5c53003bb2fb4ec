"""The supervisor attaches only when a thread asks, so signals and debuggers work as untraced."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.machine import installed
from harness.process import wait_until
from harness.truth import Truth


@pytest.fixture(autouse=True)
def default_settings(tracer):
    tracer.threshold = None


def assert_exact(recording):
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


def tracer_of(pid):
    return int(re.search(r"TracerPid:\t(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.smoke("6.1")
def test_ignored_signals_neither_fail_a_call_nor_put_off_its_timeout(tracer):
    assert_exact(tracer.collect("signals", "timeouts"))


@pytest.mark.engine("ptrace")
def test_the_same_after_an_attach(tracer):
    assert_exact(tracer.follow("signals", "ready", "timeouts"))


def test_the_same_in_a_program_that_cannot_ask(tracer):
    assert "allocated" in tracer.collect("signals-stripped", "timeouts").target.stdout


@pytest.mark.parametrize("program", ["signals", "signals-stripped"])
def test_signal_is_not_kept_waiting_by_processes_that_fork(tracer, program):
    assert tracer.collect(program, "signal_among_forks").truth().facts["forks"] < 400


def test_program_is_not_attached_while_it_runs(tracer):
    recording = tracer.launch("processes", "work", "plugin", "child", "spawn", "ready")
    recording.target.expect("ready")
    assert tracer_of(recording.truth().blocks[0].pid) == 0
    assert_exact(recording.finish())


def test_signals_are_delivered_while_memtrace_is_stopped(tracer):
    recording = tracer.launch("signals", "work", "count_terminations")
    recording.target.expect("ready")
    recording.collector.signal(signal.SIGSTOP)
    os.kill(recording.truth().pid_of("work"), signal.SIGTERM)
    recording.target.expect("terminated")
    recording.collector.signal(signal.SIGCONT)
    assert_exact(recording.finish())


@pytest.mark.parametrize("scenario", ["child", "exec"])
def test_program_goes_on_while_memtrace_is_stopped_and_the_gap_is_told(tracer, scenario):
    recording = tracer.launch("processes", "ready", scenario)
    recording.target.expect("ready")
    recording.collector.signal(signal.SIGSTOP)
    recording.target.resume().expect("allocated")
    recording.collector.signal(signal.SIGCONT)
    recording.finish().report().assert_incomplete("gave up waiting")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_for_memtrace_or_its_group_reaches_the_program_once(tracer, send):
    recording = tracer.launch("signals", "count_terminations")
    recording.target.expect("ready")
    send(recording.collector.pid, signal.SIGTERM)
    recording.target.expect("terminated")
    tracer.run("sleep", "0.4")  # a second one would have come by now
    assert recording.finish().truth().facts["terminations"] == 1


EXEC_WITH_SIGNALS = """
import os, signal, sys
if "blocked" in sys.argv:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH})
if "pending" in sys.argv:
    os.kill(os.getpid(), signal.SIGWINCH)
os.execvp("grep", ["grep", "-E", "^(Sig|Shd)(Pnd|Blk)", "/proc/self/status"])
"""


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("state", ["", "blocked", "blocked pending"])
def test_signal_that_stops_a_new_program_leaves_no_trace(tracer, state):
    command = ["/usr/bin/python3", "-S", "-c", EXEC_WITH_SIGNALS, *state.split()]
    recording = tracer.collect(*command)
    assert recording.target.stdout == tracer.run(*command).stdout
    recording.report().assert_complete()


@pytest.mark.engine("ptrace")
def test_programs_start_while_the_window_is_resized(tracer):
    recording = tracer.launch("sh", "-c", "for i in $(seq 200); do /bin/echo $i; done")
    while recording.collector.running:
        os.killpg(recording.collector.pid, signal.SIGWINCH)
        time.sleep(0.0001)
    assert recording.finish().target.stdout.split() == [str(i) for i in range(1, 201)]
    recording.report().assert_complete()


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+|==\d+==|(?m:^(memtrace:|Generated).*\n)", "", text)


@pytest.mark.parametrize("program, status", [("sanitized-address", 1), ("sanitized-leak", 23)])
@pytest.mark.parametrize("leaks", [True, False], ids=["leaking", "clean"])
def test_sanitizer_checks_for_leaks_as_it_does_untraced(tracer, program, status, leaks):
    command, status = ([program, "leak"], status) if leaks else ([program], 0)
    untraced = tracer.run(*command, status=status)
    assert ("50000 byte(s) in 10 object(s)" in untraced.stderr) == leaks
    recording = tracer.collect(*command, status=status)
    assert recording.target.stdout == untraced.stdout
    assert without_addresses(recording.target.stderr) == without_addresses(untraced.stderr)
    report = recording.report()
    report.assert_complete()
    assert report.sites()["churn"] == (2, 5000)
    live = report.sites("LIVE AT END")
    assert (live.get("leak"), live.get("churn")) == ((10, 50000) if leaks else None, None)


@pytest.mark.parametrize("debugger, sign", [
    (["strace", "-e", "trace=exit_group"], "exit_group(0)"),
    (["gdb", "-q", "-batch", "-ex", "break early", "-ex", "run", "-ex", "continue", "--args"],
     "Breakpoint 1, early"),
], ids=["strace", "gdb"])
def test_debugger_inside_the_tree_works_and_its_child_is_let_go(tracer, debugger, sign):
    recording = tracer.collect(installed(debugger[0]), *debugger[1:], tracer.programs / "heap",
                               "early", options=["--layers", "mapping"])
    assert sign in recording.target.stdout + recording.target.stderr
    assert "allocated" in recording.target.stdout
    recording.report().assert_incomplete(f"debugged by {debugger[0]}.*let it go")


@pytest.mark.parametrize("scenario, stays_complete", [("work", True), ("child", False)])
def test_debugger_attaches_to_a_traced_process(tracer, scenario, stays_complete):
    recording = tracer.launch("processes", "work", "ready", scenario)
    recording.target.expect("ready")
    pid = recording.truth().pid_of("work")
    debugger = tracer.start(installed("strace"), "-o", "/dev/null", "-p", pid)
    wait_until(lambda: tracer_of(pid) == debugger.pid, "strace to attach")
    recording.finish()
    if stays_complete:
        assert_exact(recording)
    else:
        recording.report().assert_incomplete("debugged by strace")


def test_children_that_are_killed_as_they_start_leave_no_gap(tracer):
    recording = tracer.collect("signals", "killed_children")
    assert_exact(recording)
    assert "warning" not in recording.collector.stderr


@pytest.mark.parametrize("scenarios", [
    ["fork_by_number"], ["thread_in_fork_handler"], ["failed_exec", "fork_by_number"],
], ids=lambda scenarios: scenarios[0])
def test_other_ways_through_libc(tracer, scenarios):
    assert_exact(tracer.collect("raw_calls", *scenarios, "work"))


@pytest.mark.smoke("6.1", "6.12", tracer="uprobe")
@pytest.mark.parametrize("scenario", ["in_vfork_child", "in_clone_vm_child"])
def test_child_that_shares_the_memory_allocates_for_its_parent(tracer, scenario):
    report = tracer.collect("raw_calls", scenario, scenario).report()
    assert report.sites("LIVE AT END") == {"borrowed_work": (2, 12000)}
    report.assert_complete()


def test_fork_past_libc_is_told_and_adds_nothing_to_the_parent(tracer):
    recording = tracer.collect("raw_calls", "raw_fork")
    report = recording.report()
    report.assert_incomplete("started a process past libc")
    assert report.sites() == {}


def test_exec_past_libc_is_told_and_followed(tracer):
    recording = tracer.launch("raw_calls", "raw_exec")
    recording.collector.expect("called exec past libc", on_stderr=True)
    wait_until(lambda: "1 other process" in summary_so_far(tracer), "the new program")
    report = recording.finish().report()
    report.assert_incomplete("called exec")
    Truth(recording.target.stdout).assert_sites(report)


def summary_so_far(tracer):
    report = tracer.start(tracer.memtrace, "report", "--print-only", "-i", *tracer.sessions())
    report.wait()
    return report.stdout


@pytest.mark.engine("ptrace")
@pytest.mark.smoke("6.1")
@pytest.mark.guest_only
def test_orphans_are_followed_under_yama(tracer, set_yama_scope):
    set_yama_scope(1)
    assert_exact(tracer.collect("sh", "-c", "(while kill -0 $$; do :; done; processes child) &"))
