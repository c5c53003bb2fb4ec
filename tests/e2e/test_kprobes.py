"""Layer `driver` on real kernel drivers: by kprobes with the uprobe engine, and in libc without."""
import math
import os
import subprocess

import pytest

from harness.machine import PAGE
from harness.report import frames

pytestmark = pytest.mark.guest_only
DRIVER_ONLY = ["--layers", "driver"]


@pytest.fixture(scope="module")
def vgem():
    subprocess.run(["/sbin/modprobe", "vgem"], check=True)
    os.chmod("/dev/dri/card0", 0o666)
    yield
    # Or every later test would pay for the kprobes.
    subprocess.run(["/sbin/modprobe", "--remove", "vgem"], check=False)


@pytest.mark.smoke("6.1")
def test_dumb_buffers_are_exact_by_either_route(tracer, vgem):
    by_kprobes = tracer.engine == "uprobe"
    unseen_in_libc = ["without_libc"] if by_kprobes else []
    recording = tracer.collect("dumb-buffers", "buffers", "bystander", *unseen_in_libc,
                               options=[*DRIVER_ONLY, "--no-inherit"])
    report = recording.report()
    route = report.details["Ioctls Seen By"]
    assert route.startswith("kprobes on drm_ioctl") if by_kprobes else route == "libc"
    recording.truth().assert_exact(report, "driver")
    leak = report.row("leaked", "LIVE AT END", "driver")
    assert leak["BYTES"] == math.ceil(77 * 4096 / PAGE) * PAGE
    assert frames(leak)[:3] == ["leaked", "buffers", "main"]
    assert float(report.details["Whole Stacks (%)"]) == 100


@pytest.mark.engine("uprobe")
def test_returns_that_the_kretprobe_skips_are_counted(tracer, vgem):
    target = tracer.start("dumb-buffers", "wait_for_attach", "in_a_crowd", "buffers")
    recording = tracer.attach(target.expect("ready"), options=DRIVER_ONLY)
    target.finish()
    report = recording.finish().report()
    report.assert_incomplete("results of 2 ioctls")
    recording.truth().assert_sites(report, "driver")


@pytest.mark.engine("uprobe")
@pytest.mark.skipif(os.environ.get("MEMTRACE_VM") == "6.1", reason="Debian's 6.1 has no dma-heap")
def test_dma_heap_is_exact(tracer):
    recording = tracer.collect("dumb-buffers", "from_dma_heap", options=DRIVER_ONLY)
    report = recording.report()
    assert "dma_heap_ioctl" in report.details["Ioctls Seen By"]
    recording.truth().assert_exact(report, "driver")


@pytest.mark.engine("uprobe")
def test_doctor_names_the_kprobes(tracer, vgem):
    assert "ioctls: seen by kprobes on drm_ioctl" in tracer.run(tracer.memtrace, "doctor").stdout
