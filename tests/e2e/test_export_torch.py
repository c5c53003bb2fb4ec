"""`export --format torch` on doubles of device pools. test_pytorch.py has real CPU tensors."""
import pytest

from harness.exports import export
from harness.torch_snapshot import assert_totals, export_torch

MIB = 1 << 20
pytestmark = pytest.mark.engine("ptrace")


@pytest.mark.parametrize("allocator, reserved, segments", [
    ("caching", 20 * MIB, 1), ("mem_pool", 20 * MIB, 2), ("async", 8 * MIB, 5),
    ("pinned", 12 * MIB + 1024, 3)])
def test_segments_are_the_blocks_of_the_runtime(tracer, allocator, reserved, segments):
    recording = tracer.collect("torch-allocators", "other_library", allocator)
    snapshot = export_torch(tracer, recording.session)
    assert_totals(snapshot, recording.report().ledger("pool"), reserved)
    actions = [event["action"] for event in snapshot["device_traces"][-1]]
    assert actions.count("segment_alloc") == segments
    (block,) = [block for part in snapshot["segments"] for block in part["blocks"]
                if block["state"] == "active_allocated"]
    assert any(frame["name"].startswith("weights") and frame["line"]
               and frame["filename"].endswith("allocators_user.cpp") for frame in block["frames"])


def test_reserve_with_no_addresses_is_said_to_be_missing(tracer):
    recording = tracer.collect("torch-allocators", "caching", options=["--layers=pool"])
    snapshot = export_torch(tracer, recording.session)
    assert_totals(snapshot, recording.report().ledger("pool"), 8 * MIB)
    (note,) = snapshot["allocator_settings"]["notes"]
    assert "lack 12.0 MiB of the pool's reserve of 20.0 MiB" in note
    assert note in export(tracer, recording.session, "a.torch").stderr


def test_one_pool_is_chosen(tracer):
    recording = tracer.collect("torch-allocators", "caching", "pinned")
    for pool in recording.report().rows("MEMORY SUMMARY", "pool"):
        assert_totals(export_torch(tracer, recording.session, "--device", pool["DEVICE"]), pool,
                      {"host": 12 * MIB + 1024, "cuda:1": 20 * MIB}[pool["DEVICE"]])
    messages = export(tracer, recording.session, "a.torch", "--device=cpu").stderr
    assert "the rest: pool cuda:1" in messages and "--layer" not in messages
    for option, cause in [("--device=cuda:0", "there is pool"), ("--pid=all", "holds one process"),
                          ("--layer=heap", "in the pool layer"), ("--measure=live", "for pprof")]:
        assert cause in export(tracer, recording.session, "b.torch", option, status=2).stderr


@pytest.mark.parametrize("scenario, layers, cause", [
    ("other_library", "pool,device", "holds no tensor or other block of a pool; there is device"),
    ("caching", "device", "as --layers left that layer out")])
def test_session_with_no_tensors_is_refused(tracer, scenario, layers, cause):
    session = tracer.collect("torch-allocators", scenario, options=["--layers", layers]).session
    assert cause in export(tracer, session, "a.torch", status=2).stderr
    assert not (tracer.folder / "a.torch").exists()
