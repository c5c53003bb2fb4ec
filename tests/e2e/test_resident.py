"""RESIDENT and the `allocator` finding: what a snapshot measures of resident memory."""
import re
from pathlib import Path

import pytest

from harness.snapshots import snapshot_of

MIB = 1 << 20
AMOUNT = 48 * MIB
JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"
THINNED_LIST = """
class Row:
    pass
rows = [Row() for _ in range(500000)]
rows = rows[::100]
print("ready", flush=True)
input()
"""


def kernel_bytes(process, key="Rss"):
    rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{key}: +(\d+)", rollup, re.MULTILINE)[1]) << 10


def waiting(workspace, scenarios, *environment):
    return workspace.start("env", *environment, "resident_kinds", *scenarios.split(),
                           "ready").expect("ready")


def kinds(report):
    """Of the last snapshot."""
    return {row["KIND"]: row["BYTES"] for row in report.rows("RESIDENT", None)}


def allocator_findings(report):
    return [row for row in report.rows("FINDINGS", None) if row["KIND"] == "allocator"]


def sentences(report):
    return " ".join(report.screen.split())


@pytest.mark.parametrize("scenarios, kind, size", [
    pytest.param("fragment", "allocator free", 0.94 * AMOUNT, marks=pytest.mark.smoke),
    ("untouched touched", "live blocks", AMOUNT),
    ("untouched fragment", "allocator free", 0.94 * AMOUNT),
    ("fragment trim", "allocator free", 0.1 * AMOUNT),
    ("arenas", "allocator free", AMOUNT),
    ("stacks", "thread stacks", AMOUNT),
    ("untouched stacks", "thread stacks", AMOUNT),
    ("touched copy_on_write", "live blocks", AMOUNT),
    pytest.param("only_read shared", "shared memory", AMOUNT, marks=pytest.mark.smoke),
    ("unmapped_memfd", "shared memory", 0),
    ("file", "files", AMOUNT + 1.5 * MIB),
    ("bss", "static data", AMOUNT),
    ("tiny", "allocator overhead", AMOUNT / 4),  # with no recording, padding is part of a block
])
def test_rss_is_divided_into_its_kinds(workspace, scenarios, kind, size):
    target = waiting(workspace, scenarios, "GLIBC_TUNABLES=glibc.malloc.arena_max=32")
    rss = kernel_bytes(target)
    measured = kinds(snapshot_of(workspace, target.pid))
    assert sum(measured.values()) == pytest.approx(rss, rel=0.02)
    # A block or stack may begin with a huge page.
    assert measured[kind] == pytest.approx(size, abs=2.5 * MIB)


@pytest.mark.parametrize("scenario", ["idle", "unjoined"])
def test_the_stacks_of_many_threads_are_found(workspace, scenario):
    report = snapshot_of(workspace, waiting(workspace, scenario).pid)
    assert "in 201 thread stacks" in sentences(report)
    assert kinds(report)["other mappings"] < MIB / 4


def test_huge_pages_are_named_where_they_are_mostly_unused(workspace):
    target = waiting(workspace, "huge_pages")
    huge = kernel_bytes(target, "AnonHugePages")
    report = snapshot_of(workspace, target.pid)
    assert kinds(report)["other mappings"] == pytest.approx(huge, abs=MIB / 2)
    assert ("transparent huge pages" in sentences(report)) == (huge >= AMOUNT / 2)


@pytest.mark.long_if(tracer="uprobe")
def test_a_recording_tells_padding_from_blocks(tracer):
    report = tracer.collect("resident_kinds", "tiny", threshold=None).report()
    assert kinds(report)["allocator overhead"] == pytest.approx(0.75 * AMOUNT, rel=0.1)
    assert "allocator overhead" in sentences(report)


def test_kept_free_memory_leads_with_the_line_that_pins_it(tracer):
    report = tracer.collect("resident_kinds", "untouched", "fragment", "linger",
                            threshold=None).report()
    first = report.rows("FINDINGS", None)[0]
    assert first["KIND"] == "allocator" and "fragment" in first["CALL STACK"]
    assert first["BYTES"] == pytest.approx(0.94 * AMOUNT, rel=0.05)
    assert "1,248 live blocks" in first["FINDING"]

    (end,) = (row for row in report.rows("PROCESS MEMORY", None) if row["WHEN"] == "end")
    assert sum(kinds(report).values()) == pytest.approx(end["RSS"], rel=0.02)
    lines = {row["LIVE BYTES"]: row["RESIDENT BYTES"] for row in report.rows("BY LINE")}
    assert lines[1248 * 2000] == 1248 * 2000 and lines[1024 * MIB] <= 2 * MIB


def test_samples_name_the_line_of_small_pinning_blocks(tracer):
    report = tracer.collect("resident_kinds", "small_holes", "linger", threshold=None).report()
    (finding,) = allocator_findings(report)
    assert "small_holes" in finding["CALL STACK"]
    assert "malloc_trim() would not help" in finding["FINDING"]
    pins = report.rows("PINNING BLOCKS", None)
    assert sum(pin["PINNED BYTES"] for pin in pins) == pytest.approx(finding["BYTES"], rel=0.01)


def test_a_final_clean_up_is_not_kept_memory(tracer):
    report = tracer.collect("resident_kinds", "late_clean_up", threshold=None).report()
    assert kinds(report)["allocator free"] > 0.9 * AMOUNT
    assert not allocator_findings(report) and "allocator free" not in sentences(report)


@pytest.mark.parametrize("scenario, before, advice, cure, after", [
    ("fragment", [], "malloc_trim(0) would give back 40.", " trim", []),
    ("untrimmed_top", [], "MALLOC_TRIM_THRESHOLD_=131072", "", ["MALLOC_TRIM_THRESHOLD_=131072"]),
    ("arenas", ["MALLOC_ARENA_MAX=32"], "MALLOC_ARENA_MAX=1", "", ["MALLOC_ARENA_MAX=1"]),
], ids=["trim", "threshold", "arenas"])
def test_the_advice_helps(workspace, scenario, before, advice, cure, after):
    target = waiting(workspace, scenario, *before)
    rss = kernel_bytes(target)
    (finding,) = allocator_findings(snapshot_of(workspace, target.pid))
    assert advice in finding["FINDING"]
    assert rss - kernel_bytes(waiting(workspace, scenario + cure, *after)) > 0.8 * AMOUNT


def test_python_objects_pin_their_arenas(workspace):
    target = workspace.start("/usr/bin/python3", "-c", THINNED_LIST).expect("ready")
    (finding,) = allocator_findings(snapshot_of(workspace, target.pid))
    assert re.search(r"\d\d arenas of Python's allocator", finding["FINDING"])
    assert re.search("pinned by .* of type (.*Row|.*values)", finding["FINDING"])
    assert finding["BYTES"] > kernel_bytes(target) / 2


def test_without_a_walker_only_a_recording_can_tell_free_memory(tracer):
    setting = "MALLOC_CONF=dirty_decay_ms:-1"
    measured = kinds(snapshot_of(tracer, waiting(tracer, "small_holes", JEMALLOC, setting).pid))
    assert measured["allocator free"] < MIB and measured["other mappings"] > AMOUNT

    report = tracer.collect("env", JEMALLOC, setting, "resident_kinds", "small_holes",
                            threshold=None).report()
    assert kinds(report)["live blocks"] == pytest.approx(AMOUNT / 10, rel=0.4)
    assert kinds(report)["allocator free"] == pytest.approx(0.95 * AMOUNT, rel=0.15)
    assert report.rows("RESIDENT", None)[0]["ESTIMATED"] == "yes"
