"""The mapping layer."""
import pytest

from harness.report import frames

MIB = 1 << 20


@pytest.mark.parametrize("scenario", [
    "hole", "part_of_a_page", "fixed_inside", "file_on_top",
    "one_unmap_of_several", "remap_larger", "remap_smaller", "remap_onto_another", "opened_later",
    "program_break",
])
def test_pages_are_accounted_by_range_at_any_threshold(tracer, scenario):
    recording = tracer.collect("mappings", scenario, threshold="1G")
    report = recording.report()
    live = recording.truth().facts["live"]
    assert report.sites("LIVE AT END", "mapping")[scenario][1] == live
    assert report.ledger("mapping")["LIVE BYTES"] == live


def test_file_maps_and_reservations_are_not_memory_in_use(tracer):
    report = tracer.collect("mappings", "not_in_use").report()
    assert report.ledger()["PEAK BYTES"] == MIB
    assert MIB <= report.ledger("mapping")["PEAK BYTES"] < 2 * MIB


def test_break_that_malloc_moves_is_a_mapping(tracer):
    report = tracer.collect("heap", "edges").report()
    assert any("edges" in frames(row) for row in report.rows("LIVE AT END", "mapping"))
    assert report.ledger("mapping")["LIVE BYTES"] >= report.ledger()["LIVE BYTES"]


@pytest.mark.parametrize("scenario", ["memfd", "dev_shm"])
def test_shared_memory_counts_in_each_process_and_once_in_all(tracer, scenario):
    report = tracer.collect("mappings", scenario).report()
    ledgers = report.rows("MEMORY SUMMARY", "mapping")
    assert [ledger["PEAK BYTES"] for ledger in ledgers if ledger["PID"] != "all"] == [8 * MIB] * 3
    total = report.ledger("mapping", "all")
    assert (total["PEAK BYTES"], total["LIVE BYTES"]) == (8 * MIB, 8 * MIB)
