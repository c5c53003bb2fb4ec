"""Ascend's ACL, runtime and HAL, as doubles with declarations of our own."""
import pytest


@pytest.mark.parametrize("scenario, device", [("plain", "npu:0"), ("pinned", "host")])
def test_double_blocks_are_exact_and_not_counted_again_in_the_hal(tracer, scenario, device):
    recording = tracer.collect("ascend-user", scenario)
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == device


def test_double_blocks_know_their_device_and_end_with_its_last_reset(tracer):
    recording = tracer.collect("ascend-user", "devices", "unknown_kind")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert {(row["FUNCTION"], row["DEVICE"]) for row in report.rows("TOP ALLOCATORS", "device")} \
        == {(f"on_{number}", f"npu:{number}") for number in range(1, 8)}
    report.assert_incomplete("kind 15 from halMemAlloc")


def test_double_launches_touch_their_blocks(tracer):
    report = tracer.collect("ascend-user", "launches",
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
