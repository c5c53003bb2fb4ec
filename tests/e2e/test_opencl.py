"""A real OpenCL program, through the real ICD loader, on PoCL."""
from harness.report import frames

POCL = ["env", "OCL_ICD_VENDORS=pocl.icd"]
DEVICE_ONLY = ["--layers", "device"]
WITH_ACCESSES = ["--events", "launch,access"]


def test_blocks_are_exact(tracer):
    recording = tracer.collect(*POCL, "opencl-user", "start", "buffers", "references",
                               "sub_buffers", "images", "svm", "released_context",
                               options=DEVICE_ONLY)
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == "opencl:0"
    assert "assumed" not in report.notes


def test_blocks_are_on_their_contexts_device(tracer):
    report = tracer.collect(*POCL, "POCL_DEVICES=pthread pthread", "opencl-user", "start",
                            "devices", options=DEVICE_ONLY).report()
    assert {row["FUNCTION"]: row["DEVICE"] for row in report.rows("TOP ALLOCATORS", "device")} == {
        "on_first": "opencl:0", "on_second": "opencl:1",
        "on_assumed": "opencl:0", "on_learnt": "opencl:1"}
    assert "opencl:0 was assumed (1 time)" in report.notes


def test_after_attach(tracer):
    target = tracer.start(*POCL, "opencl-user", "start", "wait_for_attach", "references")
    recording = tracer.attach(target.expect("ready"), options=DEVICE_ONLY)
    target.finish()
    report = recording.finish().report()
    recording.truth().assert_exact(report, "device")
    assert "opencl:0 was assumed" in report.notes


def test_kernels_and_a_planted_leak(tracer):
    # The compiler's heap calls are too many for uprobes, so only ptrace records every layer.
    layers = DEVICE_ONLY if tracer.engine == "uprobe" else []
    recording = tracer.collect(*POCL, "opencl-user", "start", "kernels", threshold=None,
                               options=[*layers, *WITH_ACCESSES])
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    report.assert_complete()
    assert report.sites("LIVE AT END", "device") == {"planted_leak": (3, 3 * 12345)}
    stack = frames(report.row("planted_leak", "LIVE AT END", "device"))
    assert (stack[:3], stack[-1]) == (["planted_leak", "kernels", "main"], "_start")

    assert report.launches("kernel") == {"scale": (5, 0)}
    assert report.accesses(inferred=True) == {
        ("input", "scale", "read"): (5, 0),
        ("output", "scale", "write"): (3, 0),
        ("shared", "scale", "unknown"): (1, 0),
        ("whole", "scale", "write"): (1, 0),
    }
    assert report.accesses(inferred=False) == {
        ("input", "clEnqueueWriteBuffer", "write"): (1, 4096),
        ("output", "clEnqueueReadBuffer", "read"): (1, 4),
    }


def test_commands_touch_their_blocks(tracer):
    report = tracer.collect(*POCL, "opencl-user", "start", "commands",
                            options=[*DEVICE_ONLY, *WITH_ACCESSES]).report()
    assert report.launches("fill") == {"clEnqueueFillBuffer": (1, 400),
                                       "clEnqueueFillImage": (1, 256),
                                       "clEnqueueSVMMemFill": (1, 128)}
    source_target_and_bytes = {
        "FillBuffer": (None, "input", 400),
        "CopyBuffer": ("input", "whole", 200),
        "WriteBufferRect": (None, "input", 30),
        "CopyBufferRect": ("input", "whole", 42),
        "ReadBufferRect": ("whole", None, 22),
        "MapBuffer": ("whole", None, 60),
        "FillImage": (None, "picture", 256),
        "WriteImage": (None, "picture", 8),
        "ReadImage": ("picture", None, 12),
        "CopyImage": ("picture", "picture", 16),
        "CopyImageToBuffer": ("picture", "input", 20),
        "CopyBufferToImage": ("input", "picture", 24),
        "MapImage": (None, "picture", 28),
        "SVMMemFill": (None, "shared", 128),
        "SVMMemcpy": ("shared", None, 64),
        "SVMMap": (None, "shared", 32),
    }
    assert report.accesses(inferred=False) == {
        (site, "clEnqueue" + command, direction): (1, size)
        for command, (source, target, size) in source_target_and_bytes.items()
        for site, direction in ((source, "read"), (target, "write")) if site}
