"""The pool layer: real PyTorch on the CPU, and doubles of its device allocators."""
import re
import shutil
from pathlib import Path

import pytest

from harness import machine
from harness.torch_snapshot import assert_totals, export_torch

MIB = 1 << 20


@pytest.mark.no_snapshot
def test_training_agrees_with_the_profiler(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/programs/pytorch/train.py", tracer.folder)
    # The heap calls of `import torch` are too many for uprobes.
    options = ["--layers", "pool"] if tracer.engine == "uprobe" else []
    recording = tracer.collect(machine.python_with_torch(), script, options=options, threshold=None)
    facts, report = recording.truth().facts, recording.report()
    report.assert_complete()
    pool = report.ledger("pool")
    assert (pool["DEVICE"], pool["PEAK BYTES"]) == ("host", facts["peak"])
    assert (facts["raised"], pool["FAILED COUNT"]) == (1, 1)

    request, *blocks = report.rows("OUT OF MEMORY", "pool")
    assert request["BYTES"] == 4 << 50
    assert next(row["BYTES"] for row in blocks if row["ROLE"] == "newest") == 1_000_000
    assert "OUT OF MEMORY: a request failed in pool" in report.screen
    assert report.rows("POOL RESERVE", "pool")[0]["PEAK RESERVED BYTES"] == "N/A"
    assert not [row["FUNCTION"] for row in report.rows("TOP ALLOCATORS", "pool")
                if re.match(r"c10::|at::\w+::empty", row["FUNCTION"])]

    snapshot = export_torch(tracer, recording.session)
    assert_totals(snapshot, pool, reserved=pool["LIVE BYTES"])
    (held,) = [part for part in snapshot["segments"] if part["total_size"] == 1_000_000]
    frame = next(frame for frame in held["blocks"][0]["frames"] if frame["name"] == "<module>")
    assert frame["filename"] == script
    assert "held = " in Path(script).read_text().splitlines()[frame["line"] - 1]


@pytest.mark.parametrize("program", ["caching-double", "caching-double-old"])
def test_double_of_the_caching_allocator(tracer, program):
    recording = tracer.collect(machine.built(program), "train")
    report = recording.report()
    recording.truth().assert_exact(report, "pool")
    (reserve,) = report.rows("POOL RESERVE", "pool")
    assert list(reserve.values())[3:] == ["cuda:1", *(n * MIB for n in (40, 26, 40, 14, 9, 20, 11))]
    assert [(row["ROLE"], row["FUNCTION"], row["BYTES"] // MIB)
            for row in report.rows("OUT OF MEMORY", "pool")] == [
        ("request", "huge_batch()", 900),
        ("largest", "activations()", 17), ("largest", "weights()", 8), ("largest", "bias()", 1),
        ("newest", "bias()", 1), ("newest", "activations()", 17), ("newest", "weights()", 8)]
    assert re.search(r"OUT OF MEMORY.*pool cuda:1.*26.0 MiB live.*huge_batch"
                     r".*Peak +26.0 MiB of pool cuda:1.*activations"
                     r".*Not freed 9.0 MiB in 2 blocks.*unused: 14.0 MiB of 40.0 MiB",
                     report.screen, re.DOTALL)


def test_double_on_other_devices(tracer):
    report = tracer.collect(machine.built("caching-double"), "other_devices").report()
    assert [row["DEVICE"] for row in report.rows("MEMORY SUMMARY", "pool")] == ["hip:2", "xpu:2"]
    report.assert_incomplete("device type 13")


def untraced(report):
    return [row for row in report.rows("FINDINGS", None) if row["KIND"] == "untraced"]


@pytest.mark.parametrize("allocator, device, taken", [
    ("caching", "cuda:1", 20 * MIB), ("async", "cuda:1", 11 * MIB + 1024),
    ("pluggable", "cuda:1", 11 * MIB + 1024), ("pinned", "host", 12 * MIB + 1024),
    ("mem_pool", "cuda:1", 20 * MIB)])
def test_doubles_of_each_allocator(tracer, allocator, device, taken):
    recording = tracer.collect("torch-allocators", allocator)
    report = recording.report()
    report.assert_complete()
    recording.truth().assert_sites(report, "pool")
    pool, below = report.ledger("pool"), report.ledger("device")
    assert (pool["DEVICE"], pool["PEAK BYTES"], pool["LIVE BYTES"]) \
        == (device, 11 * MIB + 1024, 8 * MIB)
    assert (below["DEVICE"], below["PEAK BYTES"]) == (device, taken)
    assert below["FAILED COUNT"] == recording.truth().facts.get("refused", 0)
    assert not untraced(report)
    assert "lost" not in [row["KIND"] for row in report.rows("FINDINGS", None)]


def collect_stripped(tracer, scenario, *options):
    library = "libc10_cuda.so.allocators"
    tracer.run("strip", "-o", library, tracer.programs / "plugins" / library)
    return tracer.collect("env", f"LD_LIBRARY_PATH={tracer.folder}",
                          tracer.programs / "torch-allocators", scenario, options=options)


def test_double_of_an_allocator_that_cannot_be_probed(tracer):
    recording = collect_stripped(tracer, "async")
    report = recording.report()
    (finding,) = untraced(report)
    assert (finding["DEVICE"], finding["BYTES"]) == ("cuda:1", 11 * MIB + 1024)
    assert "belongs to PyTorch's allocator, whose tensors" in " ".join(report.screen.split())

    check = [tracer.memtrace, "check", "-i", recording.session, "--max-peak"]
    assert "did not see" in tracer.run(*check, "1M", "--layers=pool", status=2).stdout
    tracer.run(*check, "12M", "--layers=pool")
    assert "did not see" not in tracer.run(*check, "1M", status=1).stdout


@pytest.mark.parametrize("scenario, layers", [
    ("async", "heap,device"), ("other_library", "pool,device"), ("caching", "pool,device")])
def test_double_with_nothing_to_miss_has_no_finding(tracer, scenario, layers):
    report = collect_stripped(tracer, scenario, "--layers", layers).report()
    assert report.ledger("device")["PEAK BYTES"] > 10 * MIB
    assert not untraced(report)


def test_double_for_rocm_has_hip_devices(tracer):
    recording = tracer.collect("env", f"LD_PRELOAD={tracer.programs}/plugins/libc10_hip.so.double",
                               tracer.programs / "torch-allocators", "caching", "operator_on_cuda",
                               options=["--device=hip:1", "--level=op"])
    report = recording.report()
    recording.truth().assert_sites(report, "pool")
    assert report.ledger("pool")["DEVICE"] == "hip:1"
    assert report.launches("operator") == {"aten::add": (1, 0)}
