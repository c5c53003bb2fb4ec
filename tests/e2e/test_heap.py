"""Counts and bytes of the heap layer, against what the programs say that they did."""
import pytest

from harness.machine import LIBRARIES, installed

MIB = 1 << 20
ALLOCATORS = {
    "jemalloc": f"{LIBRARIES}/libjemalloc.so.2",
    "tcmalloc": f"{LIBRARIES}/libtcmalloc_minimal.so.4",
    "mimalloc": f"{LIBRARIES}/libmimalloc.so",
}


def preloading(allocator):
    return "env", f"LD_PRELOAD={installed(ALLOCATORS[allocator])}"


def test_whole_malloc_family_is_exact(tracer):
    recording = tracer.collect("heap", "family", "glibc_extras")
    report = recording.report()
    recording.truth().assert_exact(report)
    assert report.details["Engine Used"] == tracer.engine
    assert report.ledger()["ALLOCATION TIME (ns)"] > 0


@pytest.mark.parametrize("scenario", ["realloc_to_zero", "failing_realloc"])
def test_realloc_to_zero_releases_and_a_failed_one_keeps_the_block(tracer, scenario):
    recording = tracer.collect("heap", scenario)
    recording.truth().assert_exact(recording.report())


@pytest.mark.parametrize("threshold", [0, 4096])
def test_failures_are_counted_and_hold_no_bytes(tracer, threshold):
    recording = tracer.collect("heap", "failures", threshold=threshold)
    report = recording.report()
    recording.truth().assert_exact(report)
    assert report.ledger()["FAILED COUNT"] == 3
    assert report.ledger("mapping")["FAILED COUNT"] == 1
    assert "failures" not in report.sites(layer="mapping")


def test_failure_counts_under_the_threshold(tracer):
    report = tracer.collect("heap", "small_failure", threshold=4096).report()
    assert report.ledger()["FAILED COUNT"] == 1


@pytest.mark.parametrize("scenario", ["edges", "realloc_across_edges"])
@pytest.mark.parametrize("typed, threshold", [(None, 1024), ("4k", 4096), ("1", 1)])
def test_threshold_keeps_blocks_of_at_least_its_size(tracer, scenario, typed, threshold):
    recording = tracer.collect("heap", scenario, threshold=typed)
    report = recording.report()
    recording.truth(threshold).assert_exact(report)
    assert report.details["Memory Threshold"] == threshold


def test_threads_in_fresh_arenas_have_exact_totals(tracer):
    recording = tracer.collect("threads", "own_sizes")
    recording.truth().assert_sites(recording.report())


def test_threads_that_trade_moving_blocks_leave_nothing_live(tracer):
    recording = tracer.collect("threads", "one_arena")
    report = recording.report()
    report.assert_complete()
    assert report.sites()["trade_blocks"][0] == recording.truth().facts["count"]
    assert "trade_blocks" not in report.sites("LIVE AT END")
    assert (report.details["Unmatched Releases"], report.details["Missed Releases"]) == (0, 0)


def test_every_cxx_operator_is_exact(tracer):
    recording = tracer.collect("operators", "every_operator")
    recording.truth().assert_sites(recording.report())


def test_nested_calls_count_once(tracer):
    ledger = tracer.collect("operators", "nested_calls", threshold="512k").report().ledger()
    assert (ledger["ALLOCATION COUNT"], ledger["ALLOCATED BYTES"]) == (2, 2 * MIB)


def test_failed_nothrow_new_is_one_failure(tracer):
    recording = tracer.collect("operators", "failing_nothrow", "nested_calls")
    report = recording.report()
    recording.truth().assert_sites(report)
    assert report.ledger()["FAILED COUNT"] == 1


@pytest.mark.parametrize("way_out", ["throwing", "jumping"])
@pytest.mark.smoke("6.1", tracer="uprobe", way_out="throwing")
def test_calls_are_counted_after_leaving_new_without_a_return(tracer, way_out):
    recording = tracer.collect("operators", way_out, "every_operator")
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


def test_runtime_blocks_of_hello_world_are_shown_as_suppressed(tracer):
    report = tracer.collect("operators", "hello").report()
    suppressed = report.rows("SUPPRESSED")
    assert report.rows("LIVE AT END") == []
    assert any("libstdc++" in row["MODULE"] + row["CALL STACK"] for row in suppressed)
    assert sum(row["BYTES"] for row in suppressed) == report.ledger()["LIVE BYTES"]
    assert "suppressed" in report.screen.lower()


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("program, scenario", [("heap", "family"), ("operators", "every_operator")])
def test_preloaded_allocator_gives_the_figures_of_glibc(tracer, allocator, program, scenario):
    recording = tracer.collect(*preloading(allocator), program, scenario)
    recording.truth().assert_sites(recording.report())


@pytest.mark.parametrize("linkage", ["jemalloc-static", "tcmalloc-static", "mimalloc", "static"])
@pytest.mark.parametrize("program, scenario", [("heap", "family"), ("operators", "every_operator")])
def test_linked_allocator_gives_the_figures_of_glibc(tracer, linkage, program, scenario):
    recording = tracer.collect(f"{program}-{linkage}", scenario)
    recording.truth().assert_sites(recording.report())


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_allocator_functions_with_names_of_their_own(tracer, allocator):
    recording = tracer.collect(*preloading(allocator), "native_names", allocator)
    recording.truth().assert_sites(recording.report())


# mimalloc's new, being C, aborts where the others throw.
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
@pytest.mark.parametrize("way_out", ["throwing", "jumping"])
def test_leaving_the_new_of_another_allocator(tracer, allocator, way_out):
    recording = tracer.collect(*preloading(allocator), "operators", way_out, "every_operator")
    recording.truth().assert_sites(recording.report())


def test_jemalloc_with_64_new_threads(tracer):
    recording = tracer.collect(*preloading("jemalloc"), "threads", "crowd")
    recording.truth().assert_sites(recording.report())


@pytest.mark.parametrize("linkage", ["no-pie", "static-pie", "musl", "musl-static"])
def test_other_kinds_of_binary(tracer, linkage):
    recording = tracer.collect(f"heap-{linkage}", "family")
    recording.truth().assert_sites(recording.report())


@pytest.mark.parametrize("program", ["heap", "heap-musl"])
def test_stripped_binary_with_a_shared_libc_is_traced(tracer, program):
    tracer.run("strip", "-o", "app", tracer.programs / program)
    ledger = tracer.collect("./app", "early", "late").report().ledger()
    assert (ledger["LIVE COUNT"], ledger["LIVE BYTES"]) == (2, 3 * MIB)


@pytest.mark.parametrize("program", ["heap-static", "heap-musl-static"])
def test_stripped_static_binary_gets_a_warning_and_no_clean_bill(tracer, program):
    tracer.run("strip", "-o", "app", tracer.programs / program)
    recording = tracer.collect("./app", "early")
    report = recording.report()
    assert "allocator" in recording.collector.stderr
    assert "allocator" in report.screen
    assert "no leak" not in report.screen.lower()
    report.assert_incomplete("allocator")


def test_c_allocations_of_a_go_program(tracer):
    recording = tracer.collect("cgo")
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()
    assert "Go code, whose own heap is not traced" in report.screen


@pytest.mark.engine("ptrace")
def test_go_program_without_c_is_told_what_to_use(tracer):
    report = tracer.collect(installed("gofmt"), tracer.write("a.go", "package a")).report()
    report.assert_incomplete("runtime/pprof")
    assert "unstripped" not in report.screen


@pytest.mark.x86_64
def test_runtime_double_that_is_linked_into_a_program_on_musl(tracer):
    """Its hook could use a landing in a library, but no library follows."""
    tracer.write("app.c", """
        __attribute__((noipa)) int cudaMalloc(void *volatile *address, long size) {
            *address = (void *)0x10000;
            return !size;
        }
        int main(void) { void *address; return cudaMalloc(&address, 5000); }
    """)
    tracer.run("musl-gcc", "-O1", "-o", "app", "app.c")
    assert tracer.collect("./app").report().ledger("device")["LIVE BYTES"] == 5000
