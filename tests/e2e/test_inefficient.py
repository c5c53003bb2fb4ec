"""INEFFICIENT MEMORY: planted patterns, against what mending them really saves."""
import shutil
from pathlib import Path

import pytest

from harness import machine

MIB = 1 << 20
POCL = ["env", "OCL_ICD_VENDORS=pocl.icd", "opencl-user", "start"]
SECTION = "INEFFICIENT MEMORY"
WITH_ACCESSES = ["--events", "alloc,free,launch,access"]
PATTERNS = {"unused": "unused", "idle": "temporary idleness", "late": "late deallocation",
            "early": "early allocation"}


def savings(report):
    return [(row["FUNCTION"], row["PATTERN"], row["SAVED BYTES"])
            for row in report.rows(SECTION, "device")]


def test_kernels_and_fills(tracer):
    wasteful, thrifty = (
        tracer.collect(*POCL, scenario, options=["--layers", "device", *WITH_ACCESSES])
        for scenario in ("wasteful", "thrifty"))
    report = wasteful.report("--idle-threshold", 10)
    assert savings(report) == [(function, pattern, size * MIB)
                               for (function, pattern), size in zip(PATTERNS.items(), (4, 3, 2, 1))]
    assert wasteful.truth().peak - thrifty.truth().peak == 10 * MIB
    assert [row["FUNCTION"] for row in report.rows("FINDINGS", None)
            if row["KIND"] == "inefficient"] == list(PATTERNS)
    assert "Unused memory: not allocating it would take 4.0 MiB off" in report.screen
    assert [function for function, *_ in savings(wasteful.report())] == ["unused", "late", "early"]

    report = thrifty.report("--idle-threshold", 10, "--analysis", "inefficient")
    assert savings(report) == []
    assert "No stack's early, late, idle or unused blocks" in report.screen


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("options", [[], [*WITH_ACCESSES, "--level", "op"]])
def test_unseen_accesses_give_no_verdict(tracer, options):
    recording = tracer.collect(*POCL, "wasteful", options=["--layers", "device", *options])
    report = recording.report("--analysis", "inefficient")
    assert SECTION not in report.sections
    assert "--analysis inefficient has no result" in report.screen


@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
def test_pytorch_saves_what_was_predicted(tracer):
    script = Path(shutil.copy(machine.CHECKOUT / "tests/programs/training/wasteful.py",
                              tracer.folder))
    recording = tracer.collect(machine.python_with_torch(), script, threshold=None,
                               options=["--layers", "pool", "--level", "op", *WITH_ACCESSES])
    pids, report = recording.truth().facts, recording.report("--idle-threshold", 500)
    report.assert_complete()
    peaks = {name: report.ledger("pool", pid)["PEAK BYTES"] for name, pid in pids.items()}
    rows = {name: report.rows(SECTION, "pool", pid=pid) for name, pid in pids.items()}
    lines = script.read_text().splitlines()
    for name, pattern in PATTERNS.items():
        found, mended = rows[name][0], name + "_mended"
        assert (found["FUNCTION"], found["PATTERN"]) == (name, pattern)
        assert lines[int(found["SOURCE"].rpartition(":")[2]) - 1].endswith("# " + pattern)
        assert found["SAVED BYTES"] == pytest.approx(peaks[name] - peaks[mended], rel=0.05)
        assert name not in [row["FUNCTION"] for row in rows[mended]]
    waste = [row for row in report.rows("FINDINGS", None) if row["KIND"] == "inefficient"]
    assert len(waste) >= len(PATTERNS)
    for row in waste:
        assert row["OPERATOR"].startswith("aten::") and row["TENSOR"].startswith("float32["), row
    assert rows["healthy"] == rows["healthy_small_batch"] == rows["gradients_mended"] == []
    assert [(row["PATTERN"], row["SAVED BYTES"]) for row in rows["gradients"]] == [
        ("late deallocation",
         pytest.approx(peaks["gradients"] - peaks["gradients_mended"], rel=0.05))]
