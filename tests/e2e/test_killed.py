"""memtrace or its target is killed after each step in turn (tests/programs/kill_at_step.c)."""
import contextlib
import re
import signal
import time
from pathlib import Path

import pytest

from harness.machine import IS_X86, long_form
from harness.process import wait_until
from harness.steady import PROLOGUE_PROBE, Steady
from harness.steps import Trial, try_each_step
from harness.truth import Truth

# Past the end of a file's code; a memtrace that is killed leaves its few instructions there.
SPARE_BYTES = 128 if IS_X86 else 192
# A second recording takes most of a trial's time. The stride is odd, so it meets both thresholds.
strides = pytest.mark.parametrize("stride", [5, long_form(1)])


@strides
def test_every_step_of_attach_and_detach(public_build, stride):
    def check(trial):
        trial.threshold = None if trial.step % 2 else 0
        target = Steady(trial, "allocate", "in_read", "in_epoll", "in_futex")
        trial.attach_until_killed(target)
        target.assert_runs_on()
        if trial.step % stride == 0:
            target.assert_can_be_traced(trial)
            target.assert_code_is_original(SPARE_BYTES)

    assert try_each_step(public_build, check).count("DETACH") >= 4


@pytest.mark.parametrize("role", ["compute", "in_read", "in_nanosleep", "storm", "in_sigsuspend",
                                  *([] if IS_X86 else ["in_vectors"])])
def test_every_step_with_a_borrowed_thread(public_build, role):
    """An only thread has to make memtrace's system calls, whatever it was doing."""
    def check(trial):
        target = Steady(trial, role)
        trial.attach_until_killed(target)
        target.assert_runs_on()

    assert "SYSCALL" in try_each_step(public_build, check, Trial.is_before_jumps)


@strides
def test_stopped_process_stays_stopped_and_can_be_traced_before_it_goes_on(public_build, stride):
    def check(trial):
        target = Steady(trial, "in_prologue", "in_nanosleep")
        target.stop()
        trial.attach_until_killed(target, *PROLOGUE_PROBE)
        target.assert_stopped()
        recording = trial.attach(target.process, options=PROLOGUE_PROBE)
        target.process.signal(signal.SIGCONT)
        target.assert_runs_on()
        recording.interrupt()
        target.assert_runs_on()
        target.assert_code_is_original(SPARE_BYTES)

    assert "LISTEN" in try_each_step(public_build, check, stride=stride)


def test_hooks_reach_code_that_has_no_free_address_near_it(public_build):
    """Also after a kill, which leaves the jumps. Only on arm64 is 130 MiB out of their reach."""
    with contextlib.closing(Trial(public_build, 0)) as trial:
        target = Steady(trial, "--crowded", "in_prologue")
        trial.attach(target.process, options=PROLOGUE_PROBE).collector.signal(signal.SIGKILL).wait()
        target.assert_runs_on()
        recording = trial.attach(target.process, options=PROLOGUE_PROBE)
        target.assert_runs_on()
        report = recording.interrupt().report()
        target.assert_runs_on()
        assert report.ledger("pool")["ALLOCATION COUNT"] > 0


def test_every_step_of_launch_dlopen_and_fork(public_build):
    def check(trial):
        collector = trial.collect_until_killed("processes", "plugin", "child", "done")
        if trial.step > 1:  # until then, the program has not been started
            wait_until(lambda: "done" in collector.stdout, "the program to run on")
            assert len(Truth(collector.stdout).blocks) == 3

    assert "waitpid" in try_each_step(public_build, check)  # for the child's first stop


def test_process_is_stopped_at_each_step(public_build):
    def check(trial):
        target = Steady(trial, "compute", "in_read")
        trial.attach_and_signal(target, signal.SIGSTOP).finish()
        target.assert_stopped()
        target.process.signal(signal.SIGCONT)
        target.assert_runs_on()

    assert "SYSCALL" in try_each_step(public_build, check, Trial.is_before_jumps)


def start_waiter(trial, call):
    target = trial.start("waiter", call).expect("ready")
    wait_until(lambda: "State:\tS" in Path(f"/proc/{target.pid}/status").read_text(),
               "the program to wait")
    time.sleep(0.05)
    return target


def assert_wait_ends_with_time_spent(target):
    assert float(target.finish().stdout.split()[-1]) <= 1000 - 0.05


@pytest.mark.parametrize("call", ["read", "epoll", "sleep"])
def test_wait_outlasts_an_attach(public_build, call):
    with contextlib.closing(Trial(public_build, 0)) as trial:
        target = start_waiter(trial, call)
        trial.attach(target).interrupt()
        assert_wait_ends_with_time_spent(target.signal(signal.SIGUSR1))


@pytest.mark.parametrize("call", ["read", "epoll", "sleep"])
@pytest.mark.long_if(call=["read", "epoll"])
def test_signal_at_each_step_ends_a_wait_that_has_kept_its_timeout(public_build, call):
    def check(trial):
        target = start_waiter(trial, call)
        trial.attach_and_signal(target, signal.SIGUSR1).wait()
        if trial.reached_step():
            assert_wait_ends_with_time_spent(target)

    assert "SYSCALL" in try_each_step(public_build, check, Trial.is_before_jumps)


def test_process_is_killed_at_each_step(public_build):
    def check(trial):
        target = Steady(trial, "in_read", "in_futex")
        collector = trial.attach_and_signal(target, signal.SIGKILL)
        if collector.wait():
            assert re.search("has ended|exit", collector.finish(125).stderr), collector
        if trial.reached_step():
            target.process.finish(-signal.SIGKILL)

    assert "DETACH" in try_each_step(public_build, check)
