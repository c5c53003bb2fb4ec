"""A snapshot sees a live process as it is at one moment, and leaves it as it was."""
import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness.machine import long_form
from harness.process import wait_until
from harness.report import Report
from harness.steady import Steady
from harness.steps import Trial, try_each_step

MIB = 1 << 20
# In MiB. The pages of the first are saved, and the second is forked.
SMALL, LARGE = 1, 20
LOST_BYTES = 1000
STAYS = "stays stopped"
BUSY = ["shuffle", "shuffle", "storm", "in_epoll", "make_threads", "childless"]


def snapshot(workspace, pid, *options):
    """Its row of HEAP SNAPSHOTS, and what memtrace said."""
    folder = workspace.folder / f"session-{len(list(workspace.folder.iterdir()))}"
    taken = workspace.run(workspace.memtrace, "snapshot", "-p", pid, "-o", folder, *options)
    report = Report(next(folder.rglob("report.csv")).parent, taken)
    (row,) = report.rows("HEAP SNAPSHOTS", None)
    assert not report.notes
    return row, taken.stderr


def losses(row):
    return row["UNREACHABLE COUNT"], row["UNREACHABLE BYTES"], row["DOUBT"]


def children_of(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, listing.read_text().split())
    return found


def others_in_group(pid):
    """A copy is in the program's process group. Init may take a while to reap it."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if (os.getpgid(int(name)) == pid != int(name)
                    and "State:\tZ" not in Path(f"/proc/{name}/status").read_text()):
                found.append(int(name))
    return found


def signal_mask(pid):
    return [line for line in Path(f"/proc/{pid}/status").read_text().splitlines()
            if line.startswith("SigBlk")]


def assert_nothing_is_left(pid):
    wait_until(lambda: not children_of(pid) and not others_in_group(pid), "the copy to go")


@pytest.mark.parametrize("size, scenario, reason", [
    (SMALL, "unforked_pages", None),
    (SMALL, "kernel_pointers", None),
    (SMALL, "idle_ring", None),
    (SMALL, "forbid_clone", None),
    (LARGE, "unforked_pages", None),
    (LARGE, "rewriting", None),
    (LARGE, "much_unforked", "left out of a fork"),
    (LARGE, "subreaper", "subreaper"),
    (LARGE, "forbid_clone", "seccomp"),
    (LARGE, "no_more_processes", "clone failed"),
    (LARGE, "unserved_faults", "userfaultfd"),
])
def test_only_the_lost_block_is_lost(unprivileged, size, scenario, reason):
    target = unprivileged.start("captured", size, scenario).expect("ready")
    if reason:
        row, messages = snapshot(unprivileged, target.pid)
        assert row["CERTAINTY"] == "not judged" and reason in row["DOUBT"]
        assert STAYS not in messages and row["BYTES"] > size * MIB / 2
    row, messages = snapshot(unprivileged, target.pid, "--allow-stop")
    assert losses(row) == (1, LOST_BYTES, "")
    assert STAYS in messages and reason in messages if reason else STAYS not in messages
    assert not reason or row["PAUSE (ns)"] > row["DURATION (ns)"]
    assert not children_of(target.pid) and not others_in_group(target.pid)
    target.finish()


@pytest.mark.parametrize("scenario, doubt", [("busy_ring", "io_uring"),
                                             ("stuck_in_allocator", "inside the allocator")])
def test_losses_are_doubted(unprivileged, scenario, doubt):
    target = unprivileged.start("captured", SMALL, scenario).expect("ready")
    row, _ = snapshot(unprivileged, target.pid)
    assert row["CERTAINTY"] == "not certain" and doubt in row["DOUBT"]
    target.finish()


@pytest.mark.needs("watchpoints")
def test_threads_that_hardly_leave_the_allocator(workspace):
    target = workspace.start("captured", SMALL, "always_in_allocator").expect("ready")
    assert (1, LOST_BYTES, "") in (losses(snapshot(workspace, target.pid)[0]) for _ in range(3))
    target.finish()


@pytest.mark.needs("namespaces")
def test_first_process_of_a_namespace_is_not_copied(workspace):
    outer = workspace.start(*workspace.unshare("--pid", "--fork"), "captured", LARGE, "plain")
    (pid,) = children_of(outer.expect("ready").pid)
    row, messages = snapshot(workspace, pid, "--allow-stop")
    assert losses(row) == (1, LOST_BYTES, "") and "PID 1" in messages
    outer.finish()


ADOPTER = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
child = subprocess.Popen(sys.argv[1:])
while (ended := os.wait())[0] != child.pid:
    print("adopted, with status", ended[1], flush=True)
sys.exit(ended[1] != 0)
"""


def start_until_released(trial, pid):
    """memtrace stops itself when it has made the copy and let the process go on."""
    command = trial.memtrace, "snapshot", "-p", pid
    trial.run_counted(*command).finish()
    trial.step = trial.steps.index("DETACH") + 1
    taker = trial.start_counted(*command, settings=[f"KILL_SIGNAL={signal.SIGSTOP:d}"])
    wait_until(lambda: "State:\tT" in Path(f"/proc/{taker.pid}/status").read_text(), "its stop")
    return taker


def test_copy_holds_nothing_and_exits_quietly(public_build):
    with contextlib.closing(Trial(public_build, 0)) as trial:
        adopter = trial.start("/usr/bin/python3", "-c", ADOPTER, "captured", LARGE, "plain")
        (pid,) = children_of(adopter.expect("ready").pid)
        taker = start_until_released(trial, pid)
        wait_until(lambda: len(children_of(adopter.pid)) == 2, "the first copy to be reaped")
        (copy,) = set(children_of(adopter.pid)) - {pid}
        files = Path(f"/proc/{copy}")
        assert [os.readlink(link)[:5] for link in files.glob("fd/*")] == ["pipe:"]
        assert (files / "comm").read_text() == "memtrace-copy\n"
        assert (files / "oom_score_adj").read_text() == "1000\n"
        assert Path(f"/proc/{pid}/oom_score_adj").read_text() != "1000\n"
        os.kill(copy, signal.SIGCHLD)  # whose handler would end it with another status
        taker.signal(signal.SIGKILL)
        adopter.expect("adopted, with status 0\n" * 2).finish()


def test_process_is_read_itself_if_its_copy_is_killed(public_build):
    with contextlib.closing(Trial(public_build, 0)) as trial:
        target = trial.start("captured", LARGE, "plain").expect("ready")
        taker = start_until_released(trial, target.pid)
        (copy,) = others_in_group(target.pid)
        os.kill(copy, signal.SIGKILL)
        assert_nothing_is_left(target.pid)
        taker.signal(signal.SIGCONT).finish()
        assert "another attempt, as its copy was killed" in taker.stderr
        assert "corrupt" not in taker.stdout
        target.finish()


@pytest.mark.parametrize("size, count", [([], 6), (["--large"], 6),
                                         long_form([], 200), long_form(["--large"], 200)])
def test_many_snapshots_of_a_busy_program(unprivileged, size, count):
    target = Steady(unprivileged, *size, *BUSY)
    doubted = 0
    for _ in range(count):
        row, messages = snapshot(unprivileged, target.pid)
        assert STAYS not in messages
        # On a crowded machine, a thread may get no processor on which to leave the allocator.
        assert losses(row) == (0, 0, "") or "inside the allocator" in row["DOUBT"]
        doubted += bool(row["DOUBT"])
    print(f"{doubted} of {count} were doubted")
    assert doubted <= count // 3
    target.assert_runs_on()
    target.assert_code_is_original()
    assert_nothing_is_left(target.pid)
    assert "interrupted" not in target.process.stdout


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("threshold, seconds", [(None, 0.3), long_form(None, 20), long_form(0, 10)])
def test_copies_of_a_recorded_program(tracer, threshold, seconds):
    target = Steady(tracer, "--large", *BUSY)
    options = ["--snapshot-every", "0.1s"]
    recording = tracer.attach(target.process, options=options, threshold=threshold)
    (session,) = tracer.sessions()
    wait_until(lambda: tracer.report(session).sections.get("HEAP SNAPSHOTS", [])[1:], "a snapshot")
    time.sleep(seconds)  # for as many more as there is time for
    report = recording.interrupt().report()
    rows = report.rows("HEAP SNAPSHOTS", None)
    assert len(rows) > 1 and report.details["Processes"] == 1
    assert {losses(row) for row in rows if not row["DOUBT"]} == {(0, 0, "")}
    assert "corrupt" not in report.notes and STAYS not in recording.collector.stderr
    target.assert_runs_on()
    assert_nothing_is_left(target.pid)


@pytest.mark.engine("ptrace")
def test_frequent_snapshots_do_not_put_off_a_timeout(tracer):
    """Each stop makes epoll_wait begin again."""
    recording = tracer.launch("captured", SMALL, "long_waits", threshold=None,
                              options=["--snapshot-every", "0.1s"])
    recording.target.expect("timed out")
    recording.finish()


def test_stopped_process_stays_stopped(unprivileged):
    target = Steady(unprivileged, "--large", "in_nanosleep", "in_read")
    target.stop()
    _, messages = snapshot(unprivileged, target.pid)
    assert STAYS not in messages
    target.assert_stopped()
    target.process.signal(signal.SIGCONT)
    target.assert_runs_on()


@pytest.mark.parametrize("roles", [["in_read", "childless"], long_form(["compute"]),
                                   long_form(["storm"]), long_form(["in_sigsuspend"]),
                                   long_form(["in_nanosleep"]), long_form(["in_rseq"]),
                                   long_form(["shuffle", "shuffle", "childless"])], ids="-".join)
def test_memtrace_is_killed_at_every_step(public_build, roles):
    def check(trial):
        target = Steady(trial, "--large", *roles)
        taker = trial.run_counted(trial.memtrace, "snapshot", "-p", target.pid)
        taker.finish(-signal.SIGKILL if trial.reached_step() else 0)
        target.assert_runs_on()
        assert_nothing_is_left(target.pid)
        wait_until(lambda: signal_mask(target.pid) == signal_mask("self"), "its usual mask")

    assert "waitpid" in try_each_step(public_build, check)  # for the helper and the copy


@pytest.mark.parametrize("number", [long_form(signal.SIGSTOP), long_form(signal.SIGKILL)])
def test_process_gets_a_signal_at_every_step(public_build, number):
    def check(trial):
        target = Steady(trial, "--large", "compute", "childless")
        taker = trial.run_counted(trial.memtrace, "snapshot", "-p", target.pid,
                                  settings=[f"KILL_PID={target.pid}", f"KILL_SIGNAL={number:d}"])
        if number == signal.SIGKILL:
            assert taker.wait() == 0 or "has ended" in taker.stderr, taker
            assert "corrupt" not in taker.stdout
        elif trial.reached_step():
            taker.finish()
            target.assert_stopped()
            target.process.signal(signal.SIGCONT)
            target.assert_runs_on()
        assert_nothing_is_left(target.pid)

    assert "waitpid" in try_each_step(public_build, check)


@pytest.mark.smoke("6.12")
@pytest.mark.guest_only
def test_snapshot_causes_no_oom_kill(public_build):
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+memory")
    group = root / "captured"
    group.mkdir()
    confined = ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]

    def leave_room(size):
        (group / "memory.max").write_text(str(int((group / "memory.current").read_text()) + size))

    with contextlib.closing(Trial(public_build, 0)) as trial:
        (group / "cgroup.procs").chmod(0o666)
        (root / "cgroup.procs").chmod(0o666)
        idle = trial.start(*confined, "captured", 40, "plain").expect("ready")
        taker = start_until_released(trial, idle.pid)
        leave_room(8 * MIB)
        taker.signal(signal.SIGCONT).finish()
        assert "its copy was dropped" in taker.stderr
        idle.finish()

        (group / "memory.max").write_text("max")
        busy = trial.start(*confined, "captured", 40, "rewriting").expect("ready")
        leave_room(8 * MIB)
        row, messages = snapshot(trial, busy.pid, "--allow-stop")
        assert losses(row) == (1, LOST_BYTES, "") and "too little memory" in messages
        busy.finish()
    assert "oom_kill 0" in (group / "memory.events").read_text()
