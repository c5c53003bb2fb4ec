"""Every function that mimalloc, jemalloc and tcmalloc export under a name of their own."""
import re
import subprocess

import pytest

from harness.machine import LIBRARIES as SYSTEM
from harness.machine import RUNTIMES, installed

LIBRARIES = {
    "mimalloc-2": f"{SYSTEM}/libmimalloc.so.2",
    "mimalloc-3": f"{RUNTIMES}-mimalloc/lib/libmimalloc.so.3",
    "jemalloc": f"{SYSTEM}/libjemalloc.so.2",
    "tcmalloc": f"{SYSTEM}/libtcmalloc_minimal.so.4",
}
MAY_ALLOCATE = re.compile(r"(mi_|tc_).*(alloc|dup|new|free|delete|expand|realpath).*|.*allocx")
# They only ask or configure; or make a heap, as test_destroyed_heap does; or fail on Linux.
NO_BLOCKS = re.compile(r".*(malloc_\w*size|_mode|_stats|nallocx|sallocx|deferred_free)"
                       r"|mi_(heap|subproc)_(new|new_ex|new_in_arena|delete)|mi_wdupenv_s")
thresholds = pytest.mark.parametrize("threshold", [0, None])


def collect(tracer, library, scenario, threshold):
    path = installed(LIBRARIES[library])
    recording = tracer.collect("env", f"LD_PRELOAD={path}", "entry_points", scenario,
                               threshold=threshold, options=["--sample-interval", 0])
    report, truth = recording.report(), recording.truth(1024 if threshold is None else 0)
    truth.assert_sites(report)
    report.assert_complete()
    assert sum(row["FAILED COUNT"] for row in report.rows("MEMORY SUMMARY")
               if row["PID"] != "all") == truth.failures
    return recording


def exported(library):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARIES[library]],
                                    text=True).splitlines()
    return {line.split()[2] for line in lines if line.split()[1] in "TW"}


@thresholds
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.long_if(tracer="uprobe", threshold=None)
def test_every_exported_function_is_exact(tracer, library, threshold):
    recording = collect(tracer, library, library.partition("-")[0], threshold)
    called = set(re.findall(r"^calls (\w+)$", recording.target.stdout, re.MULTILINE))
    wanted = {name for name in exported(library)
              if MAY_ALLOCATE.fullmatch(name) and not NO_BLOCKS.fullmatch(name)}
    assert wanted and not wanted - called


@thresholds
@pytest.mark.parametrize("library", ["mimalloc-2", "mimalloc-3"])
def test_destroyed_heap_releases_its_own_blocks_and_no_others(tracer, library, threshold):
    collect(tracer, library, "destroyed_heaps", threshold)


def test_reset_of_a_jemalloc_arena_is_a_gap(tracer):
    preload = f"LD_PRELOAD={installed(LIBRARIES['jemalloc'])}"
    report = tracer.collect("env", preload, "entry_points", "reset_arena", threshold=None).report()
    report.assert_incomplete(r"jemalloc's arena\.\*\.reset")
