"""jemalloc and mimalloc inside other files, and the mappings that allocators make."""
import csv
import re

import pytest

from harness.exports import export
from harness.machine import LIBRARIES, PAGE, RUNTIMES, installed, python_home, python_with_torch

COLUMN = 8_000_000
ARROW = """\
import pyarrow
assert pyarrow.default_memory_pool().backend_name == "{pool}"
def scratch():
    return len([pyarrow.repeat(1.0, 1_000_000) for _ in range(2)])
def load():
    return [pyarrow.repeat(2.0, 1_000_000) for _ in range(3)]
def grow():
    buffer = pyarrow.allocate_buffer(0, resizable=True)
    for size in 1_000_000, 8_000_000:
        buffer.resize(size)
    try:
        buffer.resize(1 << 60)
    except MemoryError:
        return buffer
scratch()
kept = load(), grow()
"""


def programs_own_mappings(tracer, recording):
    """The sizes of the mappings that are not marked as an allocator's."""
    export(tracer, recording.session, "events.csv")
    with open(tracer.folder / "events.csv", newline="", encoding="utf-8") as file:
        mapped = [event["Attr"] for event in csv.DictReader(file)
                  if (event["Event"], event["Event Type"]) == ("MALLOC", "MAPPING")]
    assert any("backs_heap" in attributes for attributes in mapped)
    return [int(re.search(r"size:(\d+)", attributes)[1]) for attributes in mapped
            if "backs_heap" not in attributes]


@pytest.mark.parametrize("threshold", [0, None])
@pytest.mark.parametrize("program", ["prefixed", "prefixed-stripped"])
def test_jemalloc_with_any_prefix_is_exact(tracer, program, threshold):
    recording = tracer.collect(program, "churn", "kept", threshold=threshold)
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


@pytest.mark.parametrize("program", ["prefixed-inlined", "prefixed-inlined-stripped",
                                     "prefixed-specialised"])
def test_allocator_whose_releases_would_be_missed_is_not_traced(tracer, program):
    report = tracer.collect(program, "churn", "kept").report()
    report.assert_incomplete("has jemalloc inlined")
    sites = report.sites()
    assert "churn" not in sites
    assert sites["kept"] == (1, 5 * 1024)  # from libc


def test_mappings_of_jemalloc_and_glibc_outside_allocations_are_theirs(tracer):
    recording = tracer.collect("prefixed", "own_mappings")
    assert programs_own_mappings(tracer, recording) == [3 * PAGE]


@pytest.mark.parametrize("library", [f"{LIBRARIES}/libjemalloc.so.2",
                                     f"{LIBRARIES}/libmimalloc.so.2",
                                     f"{RUNTIMES}-mimalloc/lib/libmimalloc.so.3"],
                         ids=["jemalloc", "mimalloc-2", "mimalloc-3"])
def test_mappings_that_a_library_makes_at_its_start_are_its_own(tracer, library):
    recording = tracer.collect("env", f"LD_PRELOAD={installed(library)}",
                               "MIMALLOC_RESERVE_OS_MEMORY=64M", "mappings", "hole")
    assert programs_own_mappings(tracer, recording) == [10 * PAGE]


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("pool, symbols", [("jemalloc", "all"), ("mimalloc", "all"),
                                           ("mimalloc", "stripped")])
@pytest.mark.long_if(pool="mimalloc", symbols="all")
def test_arrow_buffers_are_heap_blocks_of_their_python_lines(tracer, pool, symbols):
    python, preload = python_with_torch(), ""
    if symbols == "stripped":
        tracer.run("strip", "-o", "libarrow.so", installed(f"{RUNTIMES}/lib/libarrow.so"))
        preload = f"LD_PRELOAD={tracer.folder}/libarrow.so"
    script = tracer.write("columns.py", ARROW.format(pool=pool))
    report = tracer.collect("env", f"ARROW_DEFAULT_MEMORY_POOL={pool}", *preload.split(),
                            f"LD_LIBRARY_PATH={RUNTIMES}/lib", python, script,
                            threshold="512K").report()
    made, live = report.sites(), report.sites("LIVE AT END")
    assert made["scratch"] == (2, 2 * COLUMN) and "scratch" not in live
    assert live["load"] == (3, 3 * COLUMN)
    assert made["grow"] == (2, 1_000_000 + COLUMN) and live["grow"] == (1, COLUMN)
    assert report.rows("MEMORY SUMMARY")[-1]["FAILED COUNT"] == 1
    report.assert_complete()


@pytest.mark.engine("ptrace")
def test_mimalloc_of_free_threaded_python_is_not_taken_for_an_inlined_one(tracer):
    home = python_home("3.14t")
    report = tracer.collect("env", f"LD_LIBRARY_PATH={RUNTIMES}/lib", home / "bin/python3", "-S",
                            "-c", "pass", threshold=None).report()
    report.assert_complete()
