"""Real CUDA and PyTorch programs on an NVIDIA GPU that nothing else uses: `make check-gpu`."""
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import machine, reverse
from harness.torch_snapshot import export_torch, peak_of_trace

pytestmark = pytest.mark.gpu

# Where the driver's libraries are, and which GPU is meant.
ENVIRONMENT = [f"{name}={value}" for name, value in os.environ.items()
               if name in ("LD_LIBRARY_PATH", "MEMTRACE_SANITIZER_LIBRARY", "CUDA_VISIBLE_DEVICES")]


def collect(tracer, *program):
    return tracer.collect("env", *ENVIRONMENT, *program, options=["--events", "launch,access"],
                          threshold=None)


def on_gpu(report, section, layer):
    (row,) = [row for row in report.rows(section, layer)
              if row["DEVICE"] == "cuda:0" and row["PID"] != "all"]
    return row


def test_cuda_blocks_launches_and_accesses(tracer):
    recording = collect(tracer, "saxpy")
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    assert on_gpu(report, "MEMORY SUMMARY", "device")["FAILED COUNT"] == 1
    kernel = "saxpy(unsigned long, float, float const*, float*)"
    assert report.launches("kernel") == {kernel: (3, 0)}
    assert report.accesses(inferred=True) == {("input", kernel, "read"): (3, 0),
                                              ("output", kernel, "unknown"): (3, 0)}
    report.assert_complete()


@pytest.mark.engine("ptrace")
def test_cuda_single_accesses_are_exact(tracer):
    recording = tracer.collect("env", *ENVIRONMENT, "reverse", options=["--trace", "access"],
                               threshold=None)
    reverse.assert_exact(tracer, recording, 3)
    recording.report().assert_complete()


@pytest.mark.engine("ptrace")
def test_cuda_single_accesses_are_cut(tracer):
    recording = tracer.collect("env", *ENVIRONMENT, "saxpy", threshold=None,
                               options=["--trace", "access", "--max-accesses", 1000])
    assert len(reverse.touches(tracer, recording)) == 1000, recording.collector
    report = recording.report()
    assert f"1000 of the {3 * 64 * 2**20} accesses" in " ".join(report.screen.split())
    report.assert_complete()


def test_cuda_agrees_with_mem_get_info(tracer):
    recording = collect(tracer, "saxpy")
    facts = recording.truth().facts
    blocks = recording.report("--from", "context made", "--to", "blocks made")
    for layer in "device", "driver":
        assert on_gpu(blocks, "MEMORY SUMMARY", layer)["LIVE BYTES"] == facts["used_by_blocks"]
    assert set(blocks.sites("LIVE AT END", "driver")) == {"input", "output", "leak"}
    context = on_gpu(recording.report("--to", "context made"), "MEMORY SUMMARY", "driver")
    print("the context:", context["LIVE BYTES"], "of", facts["used_by_context"])
    assert 0.8 < context["LIVE BYTES"] / facts["used_by_context"] <= 1


@pytest.mark.parametrize("expandable", [False, True])
def test_pytorch_agrees_with_memory_stats(tracer, expandable):
    script = shutil.copy(machine.CHECKOUT / "tests/gpu/train.py", tracer.folder)
    recording = collect(tracer, f"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:{expandable}",
                        sys.executable, script)
    stats, report = recording.truth().facts, recording.report()
    pool = on_gpu(report, "MEMORY SUMMARY", "pool")
    assert pool["PEAK BYTES"] == stats["allocated_bytes.all.peak"]
    assert pool["ALLOCATION COUNT"] == stats["allocation.all.allocated"]
    assert pool["ALLOCATED BYTES"] == stats["allocated_bytes.all.allocated"]
    assert pool["FAILED COUNT"] == stats["refused"]
    assert on_gpu(report, "POOL RESERVE", "pool")["PEAK RESERVED BYTES"] \
        == stats["reserved_bytes.all.peak"]
    assert on_gpu(report, "MEMORY SUMMARY", "device")["PEAK BYTES"] \
        >= stats["reserved_bytes.all.peak"]
    kernels = report.launches("kernel")
    assert kernels and "[unnamed]" not in kernels
    assert report.accesses(inferred=True, layer="pool")
    report.assert_complete()
    reserved = on_gpu(report, "POOL RESERVE", "pool")["RESERVED AT END"]
    snapshot = export_torch(tracer, recording.session, "--device=cuda:0")
    assert peak_of_trace(snapshot["device_traces"][0], snapshot) == pool["PEAK BYTES"]
    assert sum(part["total_size"] for part in snapshot["segments"]) \
        == (pool["LIVE BYTES"] if expandable else reserved)


def test_pytorch_with_the_async_backend_and_pinned_memory(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/gpu/backend.py", tracer.folder)
    recording = tracer.collect(
        "env", *ENVIRONMENT, "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync", sys.executable,
        script, threshold=None, options=["--layers=pool,device"])
    facts, report = recording.truth().facts, recording.report()
    print(report.screen)
    report.assert_complete()
    assert facts["is_async"]
    assert not [row for row in report.rows("FINDINGS", None) if row["KIND"] == "untraced"]
    pool = on_gpu(report, "MEMORY SUMMARY", "pool")
    assert (pool["PEAK BYTES"], pool["LIVE BYTES"], pool["ALLOCATION COUNT"]) \
        == (facts["peak"], facts["live"], facts["count"])
    assert pool["PEAK BYTES"] == facts["peak_by_pytorch"]
    assert [(row["COUNT"], row["BYTES"]) for row in report.rows("TOP ALLOCATORS", "pool")
            if row["DEVICE"] == "host" and row["FUNCTION"].startswith("tensor")] \
        == [(5, 5 * facts["pinned"])]


@pytest.mark.parametrize("backend", ["native", "cudaMallocAsync"])
def test_memory_by_module(tracer, backend):
    script = shutil.copy(machine.CHECKOUT / "tests/gpu/modules.py", tracer.folder)
    program = ["env", *ENVIRONMENT, f"PYTORCH_CUDA_ALLOC_CONF=backend:{backend}", sys.executable,
               script]
    recording = tracer.collect(*program, threshold=None,
                               options=["--layers=pool,device", "--analysis=decompose"])
    assert recording.target.stdout == tracer.run(*program).stdout
    facts, report = recording.truth().facts, recording.report()
    print(report.screen)
    report.assert_complete()
    modules = {row["MODULE PATH"]: row for row in report.rows("BY MODULE", None)
               if row["DEVICE"] == "cuda:0"}
    for name in "up", "down":
        assert [modules[name][f"{kind} BYTES"] for kind in ("WEIGHT", "GRADIENT", "OPTIMIZER")] \
            == [facts[f"{name}.weight"]] * 3
        # The first module to multiply also gets cuBLAS's workspace.
        assert modules[name]["ACTIVATION BYTES"] >= facts[f"{name}.activation"]
    # The caching allocator does not split off a rest of up to 1 MiB.
    assert modules["down"]["ACTIVATION BYTES"] <= facts["down.activation"] + 2**20


def test_training_analyses_on_an_unedited_script(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/gpu/leaky.py", tracer.folder)
    untraced = tracer.run("env", *ENVIRONMENT, sys.executable, script)
    analyses = "--analysis=leaks,inefficient,decompose"
    recording = tracer.collect(
        "env", *ENVIRONMENT, sys.executable, script, threshold=None,
        options=["--events=launch,access", "--level=kernel,op", "--layers=pool,device", analyses])
    assert recording.target.stdout == untraced.stdout
    facts, report = recording.truth().facts, recording.report(analyses)
    print(report.screen)
    report.assert_complete()

    (leak,) = [row for row in report.rows("STEP LEAKS", "pool") if row["VERDICT"] == "growing"]
    assert (leak["DEVICE"], leak["BYTES PER STEP"]) == ("cuda:0", facts["leak"])
    line = int(leak["SOURCE"].rpartition("leaky.py:")[2])
    assert Path(script).read_text().splitlines()[line - 1].endswith("# leaks")

    owners = {row["OWNER"]: row["MOST BYTES"] for row in report.rows("DECOMPOSITION", "pool")
              if (row["DEVICE"], row["STEP"]) == ("cuda:0", "all")}
    for owner in "weight", "gradient", "optimizer_state":
        assert owners[owner] == facts[owner], owners
    # It runs on autograd's own thread for the device.
    assert report.launches("operator")["aten::threshold_backward"][0] == 12


@pytest.mark.engine("ptrace")
def test_snapshot_finds_the_lost_device_buffer(tracer):
    report = collect(tracer, "saxpy").report()
    print(report.screen)
    assert [(row["FUNCTION"], row["BYTES"]) for row in report.rows("LOST", "device")] \
        == [("leak()", 100 * 2**20)]
    assert [row["LAYER"] for row in report.rows("FINDINGS", None) if row["KIND"] == "lost"] \
        == ["device"]


@pytest.mark.engine("ptrace")
def test_snapshot_names_the_holder_of_tensors(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/gpu/kept.py", tracer.folder)
    report = tracer.collect("env", *ENVIRONMENT, sys.executable, script, threshold=None).report()
    print(report.screen)
    findings = report.rows("FINDINGS", None)
    assert (findings[0]["DEVICE"], findings[0]["HELD BY"]) == ("cuda:0", "__main__.features")
    assert "lost" not in [row["KIND"] for row in findings]
