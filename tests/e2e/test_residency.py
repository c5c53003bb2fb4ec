"""What is resident of each block, and resident memory that is in no recorded block."""
import re
from collections import Counter

import pytest

from harness.events import read_rows, tables

MIB = 1 << 20
HELD = 48 * MIB


def measurements(tracer, recording):
    """For each block that was measured, its last size and resident bytes."""
    tracer.run(tracer.memtrace, "export", "-i", recording.session, "--format", "csv", "-o",
               "events.csv")
    blocks = {}
    for row in read_rows(tracer.folder / "events.csv"):
        if row[2] == "RESIDENCY":
            figures = dict(re.findall(r"(\w+):(\d+)", row[9]))
            blocks[row[8], figures["size"]] = int(figures["size"]), int(figures.get("resident", 0))
    return list(blocks.values())


def untraced(tracer, recording):
    """The bytes and the text of each such finding."""
    findings = tables(tracer, recording.session).get("FINDINGS", [])
    return [(row["BYTES"], row["FINDING"]) for row in findings if row["KIND"] == "untraced"]


@pytest.mark.smoke
@pytest.mark.parametrize("first", [[], ["undumpable"]], ids=["plain", "undumpable"])
def test_blocks_and_mappings_are_measured_at_the_exit(tracer, first):
    recording = tracer.collect("residency", *first, "untouched_block", "filled_block",
                               "quarter_of_a_mapping")
    resident = dict(measurements(tracer, recording))
    assert resident[512 * MIB] <= 2 * MIB
    assert resident[8 * MIB] == 8 * MIB
    assert resident[64 * MIB] == 16 * MIB


def test_very_many_mappings_are_all_measured(tracer):
    recording = tracer.collect("residency", "many_mappings")
    assert Counter(measurements(tracer, recording))[16384, 4096] == 20000


@pytest.mark.smoke
def test_a_rise_of_rss_is_not_attributed_to_untouched_memory(tracer):
    report = tracer.collect("residency", "untouched_block", "filled_block", "terabyte",
                            "quarter_of_a_mapping").report()
    (growth,) = (row for row in report.rows("RSS GROWTH", None) if row["WHEN"] == "end")
    assert growth["LIVE BLOCKS"] == pytest.approx(8 * MIB, abs=2.1 * MIB)
    assert growth["MAPPINGS"] == pytest.approx(17 * MIB, abs=2.1 * MIB)


@pytest.mark.parametrize("program, owner", [
    (["hidden-jemalloc"], "an allocator in hidden-jemalloc"),
    (["go-heap"], "Go's heap"),
    (["residency", "untouched_block", "bypass_libc"], "no recorded block or mapping"),
], ids=["stripped", "go", "system_call"])
def test_an_unseen_heap_is_reported_with_its_size(tracer, program, owner):
    ((size, text),) = untraced(tracer, tracer.collect(*program, threshold=None))
    assert 0.95 * HELD <= size <= 1.3 * HELD
    assert owner in text


def test_python_objects_are_either_traced_or_reported(tracer):
    script = "kept = [bytes(223) for _ in range(200000)]"
    recording = tracer.collect("/usr/bin/python3", "-c", script, threshold=None)
    findings = untraced(tracer, recording)
    if tracer.engine == "uprobe":
        ((size, text),) = findings
        assert "Python's small-object allocator" in text
    else:
        assert not findings
        size = recording.report().ledger()["TOTAL PEAK BYTES"]
    assert size == pytest.approx(200000 * 256, rel=0.15)


@pytest.mark.parametrize("scenario", ["own_mapping", "static_data", "freed_blocks"])
def test_memory_that_is_accounted_for_is_not_untraced(tracer, scenario):
    assert not untraced(tracer, tracer.collect("residency", scenario, threshold=None))


def test_older_memory_is_told_from_a_rise_after_an_attach(tracer):
    tracer.threshold = None
    older = tracer.follow("residency", "own_mapping", "ready", "filled_block")
    ((size, text),) = untraced(tracer, older)
    assert "before the attach" in text and size == pytest.approx(HELD, rel=0.1)

    target = tracer.start("residency", "ready", "bypass_libc", "ready").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("ready\nready")
    ((size, text),) = untraced(tracer, recording.interrupt())
    assert "rose by" in text and size == pytest.approx(HELD, rel=0.1)


def test_untouched_memory_is_not_the_peak(tracer):
    recording = tracer.collect("residency", "untouched_block", "terabyte", "filled_block",
                               threshold=None)
    report = tables(tracer, recording.session)
    assert report["FINDINGS"][0]["FUNCTION"] == "filled_block"
    resident = {row["FUNCTION"]: row["RESIDENT BYTES"] for row in report["BY LINE"]}
    assert resident["filled_block"] == 8 * MIB and resident["untouched_block"] <= 2 * MIB
