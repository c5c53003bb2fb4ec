"""HIP and HSA with no GPU: doubles, and AMD's own libraries, whose calls all fail."""
import pytest

from harness import vendor

ACCESSES = ["--events", "launch,access"]
# Later than the ROCm 5.2 of Debian 12.
NEWER = ("hsa_amd_vmem_", "hsa_amd_memory_async_copy_on_engine", "hipGraphAddMemAllocNode",
         "hipGetFuncBySymbol", "hipModuleLaunchCooperativeKernel", "hipExtModuleLaunchKernel",
         "hipHccModuleLaunchKernel", "hipLaunchKernelExC", "hipDrvLaunchKernelEx", "hipKernelGet",
         "hipLibraryGetKernel", "hipMemGetMemPool", "hipMemGetDefaultMemPool", "hipGraphAddNode",
         "hipStreamBeginCaptureToGraph", "hipEventRecordWithFlags", "hipMemsetD2D", "hipMemcpyAtoA",
         "hipMemcpyAtoD", "hipMemcpyDtoA", "hipMemcpyAtoHAsync", "hipMemcpyHtoAAsync",
         "hipMemcpy2DArrayToArray", "hipMemcpy3DPeer", "hipMemcpyBatchAsync",
         "hipMemcpy3DBatchAsync", "hipExtMemcpyBatchAsync")


def devices_of(report):
    return {(row["FUNCTION"], row["DEVICE"]) for row in report.rows("TOP ALLOCATORS", "device")}


@pytest.mark.parametrize("scenarios, device", [
    (["plain", "arrays", "virtual_memory"], "hip:0"), (["pinned"], "host")])
def test_double_blocks_are_exact_and_not_counted_again_in_hsa(tracer, scenarios, device):
    recording = tracer.collect("hip-user", *scenarios)
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == device


def test_double_blocks_know_their_device_and_end_with_its_reset(tracer):
    recording = tracer.collect("hip-user", "devices")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert devices_of(report) == {(f"on_{number}", f"hip:{number}") for number in range(1, 7)}


def test_double_launches_touch_their_blocks(tracer):
    report = tracer.collect("hip-user", "launches", options=ACCESSES).report()
    scale = "scale(float const*, float*, float)"
    assert report.launches("kernel") == {scale: (1, 0), "packed": (1, 0)}
    assert report.accesses(inferred=True) == {
        ("input", scale, "read"): (1, 0),
        ("output", scale, "unknown"): (1, 0),
        ("output", "packed", "unknown"): (1, 0),
    }
    copies = {"hipMemcpy": 200, "hipMemcpyPeer": 300, "hipMemcpy2D": 40, "hipMemcpy3D": 105}
    assert report.accesses(inferred=False) == {
        **{("input", name, "read"): (1, size) for name, size in copies.items()},
        **{("output", name, "write"): (1, size) for name, size in copies.items()},
        ("input", "hipMemcpy", "write"): (1, 64),
        ("output", "hipMemsetD32", "write"): (1, 100),
        ("output", "hipMemset2D", "write"): (1, 27),
        ("input", "hipMemset3D", "write"): (1, 24),
    }
    assert "hipMemcpyParam2D touches are not known" in report.notes


def test_double_launches_of_newer_versions_touch_their_blocks(tracer):
    report = tracer.collect("hip-user", "newer_launches", options=ACCESSES).report()
    assert report.accesses(inferred=True) == {
        ("input", name, "unknown"): (1, 0) for name in ("by_stub", "from_library", "listed")}
    copies = {
        "AtoD": ("array", "output", 1, 11), "AtoHAsync": ("array", "output", 1, 12),
        "DtoA": ("input", "array", 1, 13), "HtoAAsync": ("input", "array", 1, 14),
        "AtoA": ("array", "array", 1, 15), "2DArrayToArray": ("array", "array", 1, 40),
        "3DPeer": ("input", "output", 1, 105), "3DPeerAsync": ("input", "output", 1, 105),
        "BatchAsync": ("input", "output", 2, 30), "3DBatchAsync": ("input", "output", 2, 245)}
    assert report.accesses(inferred=False) == {
        **{(copy[0], "hipMemcpy" + name, "read"): copy[2:] for name, copy in copies.items()},
        **{(copy[1], "hipMemcpy" + name, "write"): copy[2:] for name, copy in copies.items()},
        **{("output", f"hipMemsetD2D{bits}{suffix}", "write"): (1, 24)
           for bits in (8, 16, 32) for suffix in ("", "Async")},
    }
    assert "hipModuleLaunchCooperativeKernelMultiDevice touches are not known" in report.notes


def test_double_stream_ordered_blocks_lie_with_their_pool_or_stream(tracer):
    report = vendor.assert_placed_as_named(tracer.collect("hip-user", "streams", "captures"), "hip")
    report.assert_incomplete(r"allocation node was left out \(5 times")


def test_hsa_double_blocks_know_their_agent_and_end_with_the_runtime(tracer):
    recording = tracer.collect("hsa-user", "start", "blocks", options=ACCESSES)
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert devices_of(report) == {("on_host", "host"), ("locked", "host"), ("on_0", "hsa:0"),
                                  ("on_1", "hsa:1"), ("physical", "hsa:1")}
    assert report.accesses(inferred=False) == {
        ("on_host", "hsa_memory_copy", "read"): (1, 100),
        ("on_0", "hsa_memory_copy", "write"): (1, 100),
        ("on_0", "hsa_amd_memory_async_copy", "read"): (1, 200),
        ("on_1", "hsa_amd_memory_async_copy", "write"): (1, 200),
        ("physical", "hsa_amd_memory_fill", "write"): (1, 40),
    }
    assert "assumed" not in report.notes


def test_hsa_double_pool_of_no_known_agent_is_said_to_be_assumed(tracer):
    recording = tracer.collect("hsa-user", "stray_pool")
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert "hsa:0 was assumed (1 time)" in report.notes


def test_real_libraries_attach_and_fail(tracer):
    hip = vendor.symbols("hip.c", "LIBRARY")
    rows = hip + vendor.symbols("hsa.c", "LIBRARY")
    recording = tracer.collect("env", "ROCR_VISIBLE_DEVICES=", "hip-real", *rows,
                               *(name + "_spt" for name in hip), options=ACCESSES, threshold=None)
    exported = [name for name in rows if not name.startswith(NEWER)] + ["hipLaunchKernel_spt"]
    vendor.assert_attached_and_failed(recording, exported, {"hsa:0": 2, "hip:0": 3, "host": 1})
