"""Doubles of Ascend's libraries, its driver and torch_npu, which follow the vendor's sources."""
import pytest

from harness.machine import CHECKOUT
from test_drivers import launch

MIB = 1 << 20
DAVINCI_MANAGER = "  1 hisi_davinci_intf\n"
PYTHON = "/usr/bin/python3"
SOURCES = CHECKOUT / "tests/programs/ascend"
on_ptrace = pytest.mark.engine("ptrace")


def live_bytes(report, layer):
    return {row["DEVICE"]: row["LIVE BYTES"] for row in report.rows("MEMORY SUMMARY", layer)}


@pytest.mark.parametrize("scenario, device", [("plain retained", "npu:0"), ("pinned", "host")])
def test_double_blocks_are_exact_and_not_counted_again_in_the_hal(tracer, scenario, device):
    recording = tracer.collect("ascend-user", "start", *scenario.split())
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == device


def test_double_blocks_know_their_device_and_end_with_its_last_reset(tracer):
    recording = tracer.collect("ascend-user", "start", "devices", "unknown_kind")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert {(row["FUNCTION"], row["DEVICE"]) for row in report.rows("TOP ALLOCATORS", "device")} \
        == {(f"on_{number}", f"npu:{number}") for number in range(1, 9)}
    report.assert_incomplete("kind 15 from halMemAlloc")


def test_double_launches_touch_their_blocks(tracer):
    report = tracer.collect("ascend-user", "start", "launches",
                            options=["--events", "launch,access"]).report()
    kernels = report.launches("kernel")
    (unnamed,) = set(kernels) - {"add", "scale(float*)", "custom"}
    assert kernels == {"add": (1, 0), "scale(float*)": (1, 0), "custom": (2, 0), unnamed: (1, 0)}
    assert report.accesses(inferred=True) == {
        ("output", "add", "unknown"): (1, 0),
        **{("input", name, "unknown"): (1, 0) for name in kernels},
    }
    assert report.accesses(inferred=False) == {
        ("input", "aclrtMemcpy", "read"): (1, 200),
        ("output", "aclrtMemcpy", "write"): (1, 200),
        ("output", "aclrtMemcpy2d", "write"): (1, 40),
        ("input", "aclrtMemset", "write"): (1, 100),
    }
    assert "aclrtLaunchKernel touches are not known" in report.notes


def test_double_launches_by_handle_are_seen_once(tracer):
    report = tracer.collect("ascend-user", "start", "launches_by_handle",
                            options=["--events", "launch,access"]).report()
    read = ["acl_array", "array", "host", "v3"]
    unread = {"v3_on_device": "rtLaunchKernelByFuncHandleV3", "v2": "rtLaunchKernelByFuncHandleV2",
              "v1": "rtLaunchKernelByFuncHandle", "config": "rtsLaunchKernelWithConfig",
              "device": "rtsLaunchKernelWithDevArgs"}
    copies = ["aclrtMemcpyBatchV2", "aclrtMemcpyBatchAsyncV2"]
    assert report.launches("kernel") == dict.fromkeys([*read, *unread], (1, 0))
    assert report.launches("copy") == dict.fromkeys(copies, (1, 300))
    assert report.accesses(inferred=False) == {
        (block, name, access): (1, 300)
        for name in copies for block, access in [("input", "read"), ("output", "write")]}
    assert report.accesses(inferred=True) == {("input", name, "unknown"): (1, 0) for name in read}
    for function in unread.values():
        assert f"{function} touches are not known" in report.notes


@pytest.mark.parametrize("svm", [2, 3])
def test_double_of_the_driver_has_acls_device_numbers(tracer, svm):
    recording = launch(tracer, "env", f"DOUBLE_SVM={svm}", "ASCEND_RT_VISIBLE_DEVICES=0,1,2,3,4,5",
                       "ascend-user", "choose_devices", "two_cards", devices=DAVINCI_MANAGER)
    report = recording.finish().report()
    recording.truth().assert_sites(report, "device")
    assert live_bytes(report, "driver") == {"npu:0": 32 * MIB, "npu:1": 14 * MIB, "host": 192 * MIB}
    assert live_bytes(report, "device") == {"npu:0": 32 * MIB, "npu:1": 14 * MIB - 32,
                                            "host": 192 * MIB - 32}
    assert {row["DEVICE"]: (row["ALLOCATION COUNT"], row["FAILED COUNT"])
            for row in report.rows("MEMORY SUMMARY", "driver")} \
        == {"npu:0": (2, 0), "npu:1": (4, 2), "host": (4, 0)}
    report.assert_complete()


@on_ptrace
@pytest.mark.parametrize("svm", [2, 3])
def test_double_of_the_driver_frees_a_closed_device_and_names_a_hidden_one(tracer, svm):
    report = launch(tracer, "env", f"DOUBLE_SVM={svm}", "ascend-user", "choose_devices",
                    "two_cards", "hidden_card", "reset_second_card",
                    devices=DAVINCI_MANAGER).finish().report()
    assert live_bytes(report, "driver") == {"npu:0": 32 * MIB, "npu:1": 0, "npu:4": 256 * MIB,
                                            "host": 192 * MIB}
    assert "device 3 is not in ASCEND_RT_VISIBLE_DEVICES, so it was named npu:4" in report.notes


@on_ptrace
def test_double_commands_on_another_node_make_no_ledger(tracer):
    report = launch(tracer, "ascend-user", "start", "plain",
                    devices="  1 devmm_svm\n").finish().report()
    assert report.rows("MEMORY SUMMARY", "device") and not report.rows("MEMORY SUMMARY", "driver")


@on_ptrace
def test_double_attached_after_the_runtime_started_has_acls_device_numbers(tracer):
    target = tracer.start("env", "ASCEND_RT_VISIBLE_DEVICES=2,5", "ascend-user", "start", "ready",
                          "two_cards", "done").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("done")
    report = recording.interrupt().report()
    assert live_bytes(report, "device")["npu:1"] == 14 * MIB - 32


def ascend_environment(tracer, *variables):
    """Installs the double of torch_npu, and returns the start of a command that can use it."""
    (tracer.folder / "torch_npu").mkdir()
    tracer.write("torch_npu/__init__.py", "from . import npu\n")
    tracer.write("torch_npu/npu.py", (SOURCES / "torch_npu_double.py").read_text())
    tracer.write("train.py", (SOURCES / "train.py").read_text())
    return ["env", "ASCEND_HOME_PATH=/nowhere", *variables,
            f"DOUBLE_LIBRARY={tracer.programs}/plugins/libtorch_npu.so.double"]


def train(tracer, *variables):
    """The report, once the program has been seen to print what it does untraced."""
    environment = ascend_environment(tracer, *variables)
    traced = tracer.run(*environment, *tracer.command(PYTHON, "train.py", threshold=None))
    assert traced.stdout == tracer.run(*environment, PYTHON, "train.py").stdout
    return tracer.report(*tracer.sessions())


def test_double_of_torch_npu_gives_its_tensors_and_runs_as_untraced(tracer):
    report = train(tracer)
    assert live_bytes(report, "pool") == {"npu:1": 10 * MIB}
    assert sorted((row["COUNT"], row["BYTES"]) for row in report.rows("TOP ALLOCATORS", "pool")) \
        == [(10, 10 * MIB), (10, 20 * MIB)]
    assert not {"lost", "untraced"} & {row["KIND"] for row in report.rows("FINDINGS", None)}


@on_ptrace
def test_double_of_torch_npu_is_left_alone_under_mspti(tracer):
    mspti = tracer.folder / "libmspti.so"
    mspti.symlink_to(tracer.programs / "plugins/libmmpa.so.double")
    report = train(tracer, f"LD_PRELOAD={mspti}")
    assert not report.rows("MEMORY SUMMARY", "pool")
    assert "torch_npu's allocator" in report.screen


def test_double_of_torch_npu_is_called_untraced_after_an_attach(tracer):
    report = tracer.follow(*ascend_environment(tracer), PYTHON, "train.py", "wait").report()
    assert [row["BYTES"] for row in report.rows("FINDINGS", None) if row["KIND"] == "untraced"] \
        == [40 * MIB]
    assert "torch_npu's allocator" in report.screen
