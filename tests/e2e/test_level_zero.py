"""Level Zero with no GPU: a double of the loader, and the real loader, whose calls all fail."""
import pytest

APPEND = "zeCommandListAppend"


def test_double_blocks_are_exact(tracer):
    recording = tracer.collect("level-zero-user", "start", "plain", "virtual_memory",
                               "destroyed_context", threshold=None)
    report = recording.report()
    recording.truth().assert_exact(report, "device")
    assert report.ledger("device")["DEVICE"] == "xpu:0"


def test_double_blocks_know_their_device_and_images_are_said_to_be_missing(tracer):
    recording = tracer.collect("level-zero-user", "start", "devices", "image")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert {(row["FUNCTION"], row["DEVICE"]) for row in report.rows("TOP ALLOCATORS", "device")} \
        == {("on_host", "host"), ("input", "xpu:1"), ("output", "xpu:1"), ("on_part_of_2", "xpu:2")}
    report.assert_incomplete("Level Zero image")
    assert "assumed" not in report.notes


def test_double_launches_touch_their_blocks(tracer):
    report = tracer.collect("level-zero-user", "start", "launches",
                            options=["--events", "launch,access", "--device", "xpu:1"]).report()
    scale, shift = "scale(float*, float*)", "shift(float, float*)"
    assert report.launches("kernel") == {scale: (3, 0), shift: (2, 0)}
    assert report.accesses(inferred=True) == {("input", scale, "unknown"): (3, 0),
                                              ("output", scale, "unknown"): (2, 0),
                                              ("output", shift, "unknown"): (2, 0)}
    assert report.accesses(inferred=False) == {
        ("input", APPEND + "MemoryFill", "write"): (1, 100),
        ("input", APPEND + "MemoryCopy", "read"): (1, 200),
        ("output", APPEND + "MemoryCopy", "write"): (1, 200),
        ("output", APPEND + "MemoryCopyFromContext", "read"): (1, 300),
        ("input", APPEND + "MemoryCopyFromContext", "write"): (1, 300),
        ("input", APPEND + "MemoryCopyRegion", "read"): (1, 35),
        ("output", APPEND + "MemoryCopyRegion", "write"): (1, 35),
        ("input", APPEND + "MemoryCopyWithParameters", "read"): (1, 400),
        ("output", APPEND + "MemoryCopyWithParameters", "write"): (1, 400),
        ("output", APPEND + "MemoryFillWithParameters", "write"): (1, 500),
        ("input", APPEND + "ImageCopyFromMemory", "read"): (1, 0),
        ("input", APPEND + "ImageCopyFromMemoryExt", "read"): (1, 0),
        ("output", APPEND + "ImageCopyToMemory", "write"): (1, 0),
        ("output", APPEND + "ImageCopyToMemoryExt", "write"): (1, 0),
    }


def test_real_loader_attaches_and_fails(tracer):
    if tracer.start("level-zero-real", "refused").wait():
        pytest.skip("with no driver, this Level Zero loader crashes untraced, as Debian 13's does")
    report = tracer.collect("level-zero-real", "refused", threshold=None,
                            options=["--events", "launch,access"]).report()
    ledger = report.ledger("device")
    assert (ledger["FAILED COUNT"], ledger["ALLOCATION COUNT"]) == (2, 0)
    report.assert_complete()
