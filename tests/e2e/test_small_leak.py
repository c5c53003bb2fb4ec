"""A leak of small blocks does not hide under the default threshold."""
import pytest

from harness.report import frames


@pytest.mark.long_if(tracer="uprobe")  # 1.6 million traps
def test_100_mib_in_64_byte_blocks_is_found_at_default_settings(tracer):
    recording = tracer.collect("small_leak", threshold=None)
    report = recording.report()
    leaked = recording.truth().facts["bytes"]
    assert report.sites("LIVE AT END") == {}
    for section in "SMALL BLOCKS (ESTIMATED)", "GROWTH":
        (row,) = report.rows(section)
        assert frames(row)[:3] == ["leak_nodes", "serve_request", "main"]
        assert row["BYTES"] == pytest.approx(leaked, rel=0.25)
    assert (row["VERDICT"], row["ESTIMATED"]) == ("growing", "yes")
    assert "leak_nodes" in report.screen
