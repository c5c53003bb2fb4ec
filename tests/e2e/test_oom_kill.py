"""Real OOM kills, in small cgroups."""
import contextlib
import re
import signal
import time
from pathlib import Path

import pytest

from harness.cgroup import Cgroup
from harness.machine import IN_GUEST
from harness.process import wait_until
from harness.report import Report

MIB = 1 << 20
LIMIT = 64 * MIB
KILLED = 128 + signal.SIGKILL

pytestmark = pytest.mark.needs("memory-cgroup")


@pytest.fixture
def cgroups():
    """Ask for it before `workspace`, whose processes must end first."""
    with contextlib.ExitStack() as stack:
        yield lambda limit=LIMIT, parent=None: stack.enter_context(
            contextlib.closing(Cgroup(limit, parent)))


def with_disk(workspace):
    """A guest can write only to tmpfs, which cannot be reclaimed."""
    if not IN_GUEST:
        return []
    workspace.run("/run/vm/modprobe", "brd", "rd_nr=1", "rd_size=131072")
    return ["env", "DISK=/dev/ram0"]


def collect(workspace, *arguments, inside=None):
    return workspace.start(*(inside.enter if inside else []), workspace.memtrace, "collect",
                           *arguments)


def attach(workspace, target, *options):
    return collect(workspace, "-p", target.pid, *options).expect("recording", on_stderr=True)


def await_checks(collector):
    """Its main thread sleeps between two looks at the cgroup."""
    def sleeps():
        status = Path(f"/proc/{collector.pid}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\t(\d+)", status, re.MULTILINE)[1])

    before = sleeps()
    wait_until(lambda: sleeps() > before + 5, "the collector to look at the cgroup")


def report_of(workspace):
    (session,) = workspace.folder.glob("memtrace-*")
    return Report(session, workspace.run(workspace.memtrace, "report", "-i", session))


def text_of(report):
    return " ".join(report.screen.split())


def first_finding(report):
    first = report.rows("FINDINGS", None)[0]
    assert first["KIND"] == "out of memory", report.screen
    return first


def assert_no_alarm(report):
    assert "out of memory" not in [row["KIND"] for row in report.rows("FINDINGS", None)]
    assert {row["OOM KILL"] for row in report.rows("MEMORY LIMIT", None)} == {"no"}


def test_leak_under_an_ancestors_limit_is_named_with_its_holder(cgroups, workspace, browser):
    inner = cgroups(4 * LIMIT, cgroups())
    collect(workspace, *inner.enter, "filler", "leak_to_the_end").finish(KILLED)
    assert inner.kills == 1
    report = report_of(workspace)
    first = first_finding(report)
    assert re.search(r"1\. OOM kill The OOM killer killed filler \(PID \d+\) at \S+ s, as its "
                     r"cgroup reached its limit of 64\.0 MiB", text_of(report))
    assert first["FUNCTION"] == "remember" and first["HELD BY"].startswith("history")
    assert 0.85 * LIMIT < first["BYTES"] <= LIMIT
    row = report.rows("MEMORY LIMIT", None)[-1]
    assert (row["LIMIT"], row["USED BY MEMTRACE"], row["OOM KILL"]) == (LIMIT, 0, "yes")

    browser.open(report.path.with_suffix(".html"))
    assert browser.texts(".finding .tag")[0] == "OOM kill"
    assert browser.texts("#timeline .limit-label") == ["cgroup limit 64.0 MiB"]
    assert len(browser.all("#timeline path.limit, #timeline path.cgroup")) == 2
    browser.assert_quiet()


def test_spike_in_a_child_is_named(cgroups, workspace):
    collect(workspace, *cgroups().enter, "sh", "-c", "filler hold spike; true").finish()
    report = report_of(workspace)
    assert "The OOM killer killed filler" in first_finding(report)["FINDING"]
    assert "its limit of 64.0 MiB" in text_of(report) and "spike" in report.screen


@pytest.mark.parametrize("engine",
                         ["ptrace", pytest.param("uprobe", marks=pytest.mark.needs("bpf"))])
def test_attached_process_gets_a_snapshot_before_the_kill(cgroups, workspace, engine):
    target = workspace.start(*cgroups().enter, "filler", "ready", "leak_to_the_end").expect("ready")
    collector = attach(workspace, target, "--engine", engine)
    target.finish(-signal.SIGKILL)
    collector.finish()
    first = first_finding(report_of(workspace))
    assert "The OOM killer killed filler" in first["FINDING"]
    assert first["FUNCTION"] == "remember" and first["HELD BY"].startswith("history")


def test_sigkill_at_the_limit_after_a_neighbours_oom_kill_is_no_oom_kill(cgroups, workspace):
    cgroup = cgroups()
    target = workspace.start(*cgroup.enter, *with_disk(workspace), "filler", "hold",
                             "write_files", "ready")
    collector = attach(workspace, target.expect("ready"))
    workspace.run(*cgroup.enter, "choom", "-n", 1000, "--", "filler", "spike",
                  status=-signal.SIGKILL)
    await_checks(collector)
    target.signal(signal.SIGKILL).wait()
    collector.finish()
    assert cgroup.kills == 1
    assert_no_alarm(report_of(workspace))


def test_sibling_that_is_killed_in_response_is_no_victim(cgroups, workspace):
    script = "sleep 60 & filler hold spike; kill -9 $!"
    collect(workspace, *cgroups().enter, "sh", "-c", script).finish()
    rows = report_of(workspace).rows("MEMORY LIMIT", None)
    assert [row["PROCESS"] for row in rows if row["OOM KILL"] != "no"] == ["filler"]
    assert "sleep" in [row["PROCESS"] for row in rows]


def test_forecast_follows_a_changed_limit(cgroups, workspace):
    cgroup = cgroups()
    target = workspace.start(*cgroup.enter, "filler", "ready", "leak_a_while").expect("ready")
    collector = attach(workspace, target)
    cgroup.set_limit(4 * LIMIT)
    target.finish()
    collector.finish()
    report = report_of(workspace)
    leak, forecast = report.rows("FINDINGS", None)[:2]
    assert (leak["KIND"], forecast["KIND"]) == ("growing", "out of memory")
    assert "would have reached its limit of 256.0 MiB" in forecast["FINDING"]
    (row,) = report.rows("MEMORY LIMIT", None)
    rate = report.rows("GROWTH")[0]["BYTES PER SECOND"]
    assert row["SECONDS TO LIMIT"] == pytest.approx((4 * LIMIT - 24 * MIB) / rate, rel=0.4)


def test_page_cache_is_no_threat(cgroups, workspace):
    collect(workspace, *cgroups().enter, *with_disk(workspace), "filler", "hold",
            "write_files").finish()
    report = report_of(workspace)
    assert_no_alarm(report)
    assert 40 * MIB < report.rows("MEMORY LIMIT", None)[-1]["PEAK USED"] < 48 * MIB


@pytest.mark.guest_only
def test_limit_that_is_lowered_under_the_use(cgroups, workspace):
    cgroup = cgroups()
    target = workspace.start(*cgroup.enter, "filler", "hold", "ready").expect("ready")
    collector = attach(workspace, target)
    cgroup.set_limit(16 * MIB)
    collector.finish()
    assert "reached its limit of 16.0 MiB" in first_finding(report_of(workspace))["FINDING"]


@pytest.mark.guest_only
def test_group_kill_names_the_largest(cgroups, workspace):
    cgroup = cgroups()
    cgroup.set("memory.oom.group", 1)
    collect(workspace, *cgroup.enter, "sh", "-c", "sleep 60 & filler leak_to_the_end; true").wait()
    first = first_finding(report_of(workspace))["FINDING"]
    assert "The OOM killer killed filler" in first
    assert "2 more traced processes, by memory.oom.group" in first


@pytest.mark.guest_only
def test_group_kill_that_takes_memtrace_leaves_the_cause(cgroups, workspace):
    cgroup = cgroups(3 * LIMIT)
    cgroup.set("memory.oom.group", 1)
    collector = collect(workspace, "filler", "hold", "ready", "spike", inside=cgroup)
    collector.expect("ready")
    time.sleep(1)
    collector.finish(-signal.SIGKILL)
    report = report_of(workspace)
    assert "192.0 MiB" in first_finding(report)["FINDING"] and "spike" in report.screen


@pytest.mark.guest_only
def test_swap_counts_towards_the_limit(cgroups, workspace):
    workspace.run("sh", "-ec", "/run/vm/modprobe zram; echo 256M >/sys/block/zram0/disksize; "
                  "mkswap /dev/zram0; swapon /dev/zram0")
    try:
        cgroup = cgroups()
        cgroup.set("memory.swap.max", 32 * MIB)
        collect(workspace, *cgroup.enter, "filler", "leak_to_the_end").finish(KILLED)
    finally:
        workspace.run("swapoff", "/dev/zram0")
    first = first_finding(report_of(workspace))
    assert "limit of 96.0 MiB, with 32.0 MiB of swap" in first["FINDING"] and first["BYTES"] > LIMIT


@pytest.mark.guest_only
def test_guest_that_runs_out_of_memory(cgroups, workspace):
    collect(workspace, *cgroups(None).enter, "filler", *["spike"] * 8).finish(KILLED)
    first = first_finding(report_of(workspace))
    assert re.search("OOM killer killed filler .* as the machine's", first["FINDING"])
    assert first["FUNCTION"] == "spike"


def test_kill_after_memtrace_has_stopped_to_leave_room(cgroups, workspace):
    cgroup = cgroups(2 * LIMIT)
    collect(workspace, "filler", "leak_to_the_end", inside=cgroup).finish(KILLED)
    report = report_of(workspace)
    first = first_finding(report)
    assert re.search(r"killed filler \(PID \d+\) after recording had stopped", first["FINDING"])
    assert first["FUNCTION"] == "remember" and cgroup.kills == 1
