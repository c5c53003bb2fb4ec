"""The pool layer: real PyTorch on the CPU, and a double of its device allocators."""
import re
import shutil

import pytest

from harness import machine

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
