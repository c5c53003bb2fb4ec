"""Signals that are sent to memtrace, and a standard error that takes nothing."""
import fcntl
import os
import re
import signal
from pathlib import Path
from signal import Signals

import pytest

from harness.process import wait_until
from harness.tracer import Recording

REAL_TIME = {"SIGRTMIN+0": signal.SIGRTMIN, "SIGRTMIN+30": signal.SIGRTMAX}
NUMBERS = {number.name: number for number in Signals} | REAL_TIME
# What each does where there is no launched program to pass it to.
ENDING = ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGABRT", "SIGALRM", "SIGXCPU", "SIGPWR"]
IGNORED = ["SIGUSR1", "SIGUSR2", "SIGVTALRM", "SIGPROF", "SIGIO", "SIGSTKFLT", *REAL_TIME]
SUSPENDING = ["SIGTSTP", "SIGTTIN", "SIGTTOU"]

# It answers each signal that it is given with a line.
RECEIVER = """
import signal, sys
wanted = {int(word) for word in sys.argv[1:]}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
for _ in sys.argv[1:]:
    print("got", signal.sigwaitinfo(wanted).si_signo, flush=True)
"""


def signal_state(status):
    return re.findall(r"^Sig(?:Blk|Ign|Cgt):.*", status, re.MULTILINE)


def state_of(process):
    return signal_state(Path(f"/proc/{process.pid}/status").read_text())


@pytest.mark.no_snapshot
def test_launched_program_gets_each_signal_once(tracer):
    """Under nohup, as a server that reloads at SIGHUP still has to get that."""
    numbers = [NUMBERS[name] for name in ["SIGINT", *ENDING, *IGNORED, *REAL_TIME]]
    program = ["/usr/bin/python3", "-I", "-S", "-c", RECEIVER, *map(int, numbers)]
    collector = tracer.start("nohup", *tracer.command("--", *program, threshold=None))
    collector.expect("ready")
    for number in numbers:
        collector.signal(number)
    report = Recording(tracer, collector, collector).finish().report()
    assert sorted(map(int, re.findall(r"got (\d+)", collector.stdout))) == sorted(numbers)
    assert "SIG" not in report.notes


@pytest.mark.no_snapshot
def test_launched_program_has_the_mask_and_dispositions_of_its_caller(tracer):
    caller = ["env", "--ignore-signal=HUP,USR2", "--block-signal=ALRM"]
    program = ["cat", "/proc/self/status"]
    assert signal_state(tracer.run(*caller, *tracer.command(*program)).stdout) \
        == signal_state(tracer.run(*caller, *program).stdout)


@pytest.mark.no_snapshot
def test_attached_collector_ignores_each_signal_or_ends_in_good_order(tracer):
    target = tracer.start("ending", "retain", "ready", "exit_3").expect("ready")
    before = state_of(target)
    # The uprobe engine is slow to let go of a process.
    for ending in ENDING if tracer.engine == "ptrace" else ENDING[-1:]:
        ignored = IGNORED + SUSPENDING if ending == ENDING[-1] else []
        recording = tracer.attach(target)
        for name in ignored:
            recording.collector.signal(NUMBERS[name])
        recording.collector.signal(NUMBERS[ending])
        report = recording.finish().report()
        report.assert_complete()
        assert f"Recording was stopped by {ending}." in report.notes
        assert sorted(re.findall(r"ignored (SIG[\w+]+)", report.notes)) == sorted(ignored)
        assert f"stopped by {ending}" in recording.collector.stderr
        assert state_of(target) == before
    target.finish(3)


@pytest.mark.engine("ptrace")
def test_nohup_and_the_limit_of_processor_time(tracer):
    target = tracer.start("ending", "ready", "exit_3").expect("ready")
    collector = tracer.start("nohup", *tracer.command("-p", target.pid))
    collector.expect("recording", on_stderr=True).signal(signal.SIGHUP).signal(signal.SIGXCPU)
    assert re.findall(r"SIG\w+", collector.finish().stderr) == ["SIGXCPU"]
    target.finish(3)


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    return open(reader, "rb", buffering=0), open(writer, "wb")


@pytest.mark.engine("ptrace")
def test_report_stage_ignores_a_signal_or_says_that_it_stops(tracer):
    """A full pipe keeps memtrace in that stage."""
    reader, writer = full_pipe()
    with reader:
        with writer:
            collector = tracer.start(*tracer.command("ending", verb="profile"), stderr=writer)
        folder = Path(f"/proc/{collector.pid}")
        wait_until(lambda: (folder / "syscall").read_text().startswith("1 0x2 "), "a write")
        for name in IGNORED:
            collector.signal(NUMBERS[name])
        wait_until(lambda: f"ShdPnd:\t{0:016}" in (folder / "status").read_text(), "the signals")
        collector.signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in (folder / "stat").read_text(), "the stop")
        reader.read(1 << 20)
        collector.signal(signal.SIGTERM).signal(signal.SIGCONT).finish(-signal.SIGTERM)
        assert b"stopped by SIGTERM after the recording" in reader.readall()
    tracer.report(*tracer.sessions()).assert_complete()


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("is_closed", [False, True], ids=["full", "closed"])
def test_recording_does_not_wait_for_standard_error(tracer, is_closed):
    reader, writer = full_pipe()
    with reader:
        with writer:
            if is_closed:
                reader.close()
            collector = tracer.start(*tracer.command("ending", "churn", "done", "exit_3"),
                                     stderr=writer)
        collector.expect("done")
        tracer.report(*tracer.sessions()).assert_complete()
        collector.resume()
        assert is_closed or b"launching ending" in reader.readall()
    collector.finish(3)
