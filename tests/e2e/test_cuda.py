"""CUDA with no GPU: a double of the driver API, and NVIDIA's own libcuda, whose calls all fail."""
import pytest

from harness import machine, vendor

PROGRAMS = pytest.mark.parametrize("program", ["cuda-user", "cuda-user-per-thread"])


@PROGRAMS
def test_double_blocks_are_exact(tracer, program):
    recording = tracer.collect(machine.built(program), "plain", "arrays", "virtual_memory",
                               "tear_down_at_exit", threshold=None)
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == "cuda:0"


def test_double_pinned_memory_is_the_hosts(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "pinned")
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == "host"


def test_double_blocks_know_their_device_and_end_with_their_context(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "devices")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert {(row["FUNCTION"], row["DEVICE"]) for row in report.rows("TOP ALLOCATORS", "device")} \
        == {(f"on_{number}", f"cuda:{number}") for number in range(1, 6)}


def test_double_with_chosen_devices(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "devices",
                               options=["--device", "CUDA:2, 5"])
    rows = recording.report().rows("MEMORY SUMMARY", None)
    assert [row["DEVICE"] for row in rows] == ["cuda:2", "cuda:5"]


def test_double_graph_memory_is_said_to_be_missing(tracer):
    report = tracer.collect(machine.built("cuda-user"), "graph_node").report()
    report.assert_incomplete(r"allocation node was left out \(3 times")


@pytest.mark.parametrize("program", ["cuda-streams", "cuda-streams-per-thread"])
def test_double_stream_ordered_blocks_lie_with_their_pool_or_stream(tracer, program):
    recording = tracer.collect(machine.built(program), "places", "captures")
    report = vendor.assert_placed_as_named(recording, "cuda")
    report.assert_incomplete(r"allocation node was left out \(5 times")
    # Both blocks of the green context were live at once.
    assert {row["DEVICE"]: row["PEAK BYTES"]
            for row in report.rows("MEMORY SUMMARY", "device")}["cuda:3"] == 2040


def test_double_context_and_stream_from_before_the_attach(tracer):
    recording = tracer.follow(machine.built("cuda-streams"), "attached")
    report = vendor.assert_placed_as_named(recording, "cuda")
    assert "A stream was created before the attach, so cuda:5 was assumed (1 time)" in report.notes


def test_unknown_device_is_refused(workspace):
    refusal = workspace.run(workspace.memtrace, "collect", "--device", "gpu0", "true", status=125)
    assert "'gpu0' is not a device" in refusal.stderr


def test_double_after_attach(tracer):
    recording = tracer.follow(machine.built("cuda-user"), "wait_for_attach", "plain")
    recording.truth().assert_exact(recording.report(), "device")


def test_double_launches_touch_their_blocks(tracer):
    report = tracer.collect(machine.built("cuda-user-per-thread"), "launches",
                            options=["--events", "launch,access"]).report()
    scale = "scale(float const*, float*, float)"
    assert report.launches("kernel") == {scale: (2, 0), "packed": (1, 0), "reduce(View)": (1, 0)}
    assert report.launches("fill") == {"cuMemsetD32_v2": (1, 100), "cuMemsetD2D16Async": (1, 54)}
    assert report.accesses(inferred=True) == {
        ("input", scale, "read"): (2, 0),
        ("output", scale, "unknown"): (2, 0),
        ("output", "packed", "unknown"): (1, 0),
        ("input", "reduce(View)", "unknown"): (1, 0),
    }
    assert report.accesses(inferred=False) == {
        ("input", "cuMemcpyHtoD_v2", "write"): (1, 64),
        ("input", "cuMemcpyDtoDAsync_v2", "read"): (1, 200),
        ("output", "cuMemcpyDtoDAsync_v2", "write"): (1, 200),
        ("input", "cuMemcpyPeer", "read"): (1, 300),
        ("output", "cuMemcpyPeer", "write"): (1, 300),
        ("output", "cuMemcpy2D_v2", "write"): (1, 40),
        ("input", "cuMemcpy3DAsync_v2", "read"): (1, 105),
        ("output", "cuMemcpy3DAsync_v2", "write"): (1, 105),
        ("output", "cuMemsetD32_v2", "write"): (1, 100),
        ("input", "cuMemsetD2D16Async", "write"): (1, 54),
    }


def test_double_batches_and_enumerated_kernels_touch_their_blocks(tracer):
    report = tracer.collect(machine.built("cuda-user"), "batches",
                            options=["--events", "launch,access"]).report()
    assert report.accesses(inferred=True) == {("input", "listed_function", "unknown"): (1, 0),
                                              ("input", "listed_kernel", "unknown"): (1, 0)}
    copies = {"cuMemcpyWithAttributesAsync": (1, 50), "cuMemcpy3DWithAttributesAsync": (1, 105),
              "cuMemcpyBatchAsync_v2": (2, 30), "cuMemcpy3DBatchAsync_v2": (2, 245)}
    assert report.accesses(inferred=False) == {
        (block, name, access): amount for name, amount in copies.items()
        for block, access in [("input", "read"), ("output", "write")]}
    for name, count in ("cuMemcpyBatchAsync_v2", 1), ("cuMemcpy3DBatchAsync_v2", 2), \
            ("cuLaunchCooperativeKernelMultiDevice", 1):
        assert f"{name} touches are not known ({count} time" in report.notes


@pytest.mark.parametrize("options, kernels", [([], 3), (["--events", "alloc,free"], 0)])
def test_double_records_only_the_events_asked_for(tracer, options, kernels):
    report = tracer.collect(machine.built("cuda-user"), "launches", options=options).report()
    assert len(report.launches("kernel")) == kernels
    assert not report.rows("BLOCK ACCESSES", None)


def test_real_libcuda_attaches_and_fails(tracer):
    rows = vendor.symbols("cuda.c", "DRIVER")
    names = [name + suffix for name in rows for suffix in ("", "_ptsz", "_ptds")]
    recording = tracer.collect(
        "env", f"LD_LIBRARY_PATH={machine.RUNTIMES}/cuda-compat", "CUDA_VISIBLE_DEVICES=",
        machine.built("cuda-real"), *names, options=["--events", "launch,access"], threshold=None)
    vendor.assert_attached_and_failed(recording, rows, {"cuda:0": 6})


def test_the_vendors_rows_leave_room_for_all_of_the_users_probes(tracer):
    probes = [f"--probe=free:absent_{number},ptr=arg1" for number in range(256)]
    recording = tracer.collect(machine.built("cuda-user"), "plain", threshold=None,
                               options=["--events", "launch,access", *probes])
    recording.truth().assert_sites(recording.report(), "device")
