"""The mapping layer."""
import pytest

from harness.report import frames

MIB = 1 << 20


@pytest.mark.parametrize("scenario", [
    "hole", "part_of_a_page", "fixed_inside", "file_on_top",
    "one_unmap_of_several", "remap_larger", "remap_smaller", "remap_onto_another", "opened_later",
    "program_break", "segments", "segment_in_parts", "segment_on_top", "wrong_detach",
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


@pytest.mark.parametrize("scenario", ["memfd", "dev_shm", "system_v"])
def test_shared_memory_counts_in_each_process_and_once_in_all(tracer, scenario):
    report = tracer.collect("mappings", scenario).report()
    ledgers = report.rows("MEMORY SUMMARY", "mapping")
    assert [ledger["PEAK BYTES"] for ledger in ledgers if ledger["PID"] != "all"] == [8 * MIB] * 3
    total = report.ledger("mapping", "all")
    assert (total["PEAK BYTES"], total["LIVE BYTES"]) == (8 * MIB, 8 * MIB)


@pytest.mark.smoke("6.1", "6.12", tracer="uprobe")
def test_segment_that_is_gone_at_once_has_its_size(tracer):
    report = tracer.collect("mappings", "brief_segments").report()
    assert report.sites(layer="mapping")["brief_segments"] == (100, 100 * MIB)
    assert "brief_segments" not in report.sites("LIVE AT END", "mapping")
    assert report.ledger("mapping")["FAILED COUNT"] == 0
    report.assert_complete()


def test_segment_from_before_an_attach_has_its_size(tracer):
    report = tracer.follow("mappings", "older_segment").report()
    assert report.sites("LIVE AT END", "mapping") == {"attach_shared": (1, 8 * MIB)}


@pytest.mark.needs("namespaces")
def test_segments_with_one_id_in_two_namespaces_count_twice(tracer):
    report = tracer.collect("mappings", "segments_in_namespaces").report()
    assert report.ledger("mapping", "all")["PEAK BYTES"] == 16 * MIB


def test_sandbox_that_forbids_shmctl_does_not_kill_the_program(tracer):
    report = tracer.collect("mappings", "segment_in_a_sandbox").report()
    if tracer.engine == "ptrace":
        report.assert_incomplete("System V shared memory is missing")
    else:
        assert report.sites(layer="mapping")["attach_shared"] == (1, 8 * MIB)
