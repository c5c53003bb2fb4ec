"""The ioctl decoders, on a double of the kernel's side (tests/programs/drivers/).

memtrace runs in a mount namespace whose /sys/dev/char and /proc/devices give /dev/null to a driver.
"""
import pytest

from harness.process import wait_until
from harness.tracer import Recording

MIB = 1 << 20
NVIDIA = {"devices": "  1 nvidiactl\n  5 nvidia-uvm\n"}
MOUNT = ('mount --bind char /sys/dev/char && mount --bind class /sys/class && '
         'mount --bind module /sys/module && mount --bind devices /proc/devices && exec "$@"')


def drm(module):
    return {"node": "renderD128", "subsystem": "drm", "module": module}


def launch(tracer, *program, node="null", subsystem="mem", module="none", devices="", files=None):
    for folder in f"char/{node}/device/drm/card0", "class", "module":
        (tracer.folder / folder).mkdir(parents=True)
    (tracer.folder / "char/1:3").symlink_to(node)
    (tracer.folder / f"char/{node}/subsystem").symlink_to(f"/sys/class/{subsystem}")
    (tracer.folder / f"char/{node}/device/driver").symlink_to(f"/sys/bus/pci/drivers/{module}")
    for name, text in {"devices": f"Character devices:\n{devices}", **(files or {})}.items():
        (tracer.folder / name).parent.mkdir(parents=True, exist_ok=True)
        tracer.write(name, text)
    collector = tracer.start(*tracer.unshare(), "sh", "-c", MOUNT, "sh",
                             *tracer.command("--", *program, threshold=None))
    return Recording(tracer, collector, collector)


def assert_exact(recording, device):
    report = recording.finish().report()
    recording.truth().assert_exact(report, "driver")
    assert report.ledger("driver")["DEVICE"] == device


TOPOLOGY = {f"class/kfd/kfd/topology/nodes/{node}/gpu_id": f"{gpu}\n"
            for node, gpu in enumerate([0, 9999, 4242])}
DRIVERS = {
    "dumb descriptors": ("drm:card0", drm("bochs-drm")),
    "amdgpu": ("drm:card0", drm("amdgpu")),
    "i915": ("drm:card0", drm("i915")),
    "xe": ("drm:card0", drm("xe")),
    "virtio": ("drm:card0", drm("virtio-pci")),
    "kfd": ("kfd:1", {"node": "kfd", "subsystem": "kfd", "files": TOPOLOGY}),
    "dma_heap": ("dma-heap:system", {"node": "system", "subsystem": "dma_heap"}),
}


@pytest.mark.parametrize("scenarios", DRIVERS)
def test_double_is_exact(tracer, scenarios):
    device, setting = DRIVERS[scenarios]
    assert_exact(launch(tracer, "drivers-kernel", *scenarios.split(), **setting), device)


def test_double_commands_of_other_drivers_make_no_ledger(tracer):
    report = launch(tracer, "drivers-kernel", "amdgpu", "i915", "xe", "kfd", "dma_heap",
                    **drm("nouveau")).finish().report()
    assert not report.rows("MEMORY SUMMARY", "driver")
    report.assert_complete()


def test_double_unknown_struct_size_is_named(tracer):
    report = launch(tracer, "drivers-kernel", "longer_struct", **drm("i915")).finish().report()
    report.assert_incomplete("MODE_CREATE_DUMB was left out, as its struct of 40 bytes is not "
                             r"known \(3 times")
    assert not report.rows("MEMORY SUMMARY", "driver")


def test_double_call_may_be_cancelled_or_left_by_a_signal(tracer):
    assert_exact(launch(tracer, "drivers-interrupted", **drm("vgem")), "drm:card0")


@pytest.mark.parametrize("version, scenario, device", [
    ("v580", "objects", "cuda:0"), ("v525", "objects", "cuda:0"),
    ("v580", "system_memory", "host")])
def test_nvidia_double_is_exact(tracer, version, scenario, device):
    assert_exact(launch(tracer, "drivers-nvidia", version, scenario, **NVIDIA), device)


def test_nvidia_double_of_newer_version_is_exact_with_a_note(tracer):
    recording = launch(tracer, "drivers-nvidia", "v610", "objects", **NVIDIA)
    report = recording.finish().report()
    recording.truth().assert_exact(report, "driver")
    assert "version 610.43.02 is newer than any that memtrace knows" in report.notes


def test_nvidia_double_of_newer_version_with_other_structs_is_left_out(tracer):
    report = launch(tracer, "drivers-nvidia", "v610", "grown_structs", **NVIDIA).finish().report()
    report.assert_incomplete("RM_ALLOC was left out, as its struct of 56 bytes is not known")
    report.assert_incomplete("MAP_EXTERNAL_ALLOCATION was left out, as NVIDIA driver version 610")
    assert not report.rows("MEMORY SUMMARY", "driver")


def test_nvidia_double_of_older_version_is_named(tracer):
    recording = launch(tracer, "drivers-nvidia", "v580", "system_memory",
                       files={"module/nvidia/version": "470.256.02\n"}, **NVIDIA)
    report = recording.finish().report()
    report.assert_incomplete("RM_ALLOC was left out, as NVIDIA driver version 470.256.02 is not "
                             r"known \(4 times")
    assert not report.rows("MEMORY SUMMARY", "driver")


def test_nvidia_double_gpus_have_cudas_numbers(tracer):
    recording = launch(tracer, "env", "CUDA_VISIBLE_DEVICES=5,3", "drivers-nvidia", "v580",
                       "two_gpus", **NVIDIA)
    recording.collector.expect("made")
    # The environment is read when the events are, so the process must still live.
    (session,) = tracer.sessions()
    wait_until(lambda: len(tracer.report(session).rows("MEMORY SUMMARY", "driver")) == 2,
               "both devices to be recorded")
    rows = recording.finish().report().rows("MEMORY SUMMARY", "driver")
    assert {row["DEVICE"]: row["LIVE BYTES"] for row in rows} == {"cuda:1": MIB, "cuda:0": 2 * MIB}
