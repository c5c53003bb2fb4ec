"""Which blocks are lost, with valgrind as the reference."""
import pytest

from harness.machine import installed
from harness.snapshots import snapshot_of
from harness.valgrind import lost_by_valgrind, lost_in

pytestmark = pytest.mark.engine("ptrace")

IN_TURN = ["direct", "indirect", "cycles", "freed_owner", "reallocated", "aligned", "mapped",
           "interior", "threads", "exit_handler"]
# By the program's text: 31 blocks, lists of 105 and 50, and rings of 40 in all.
SIMPLE = ["direct", "indirect", "cycles"]
LOST_BY_SIMPLE = 31 + 195, 43577 + 195 * 40


def lost_by_memtrace(tracer, *command, threshold=None):
    return lost_in(tracer.collect(*command, threshold=threshold).report())


@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize("program, scenarios", [
    ("leaks", IN_TURN), ("leaks-cpp", ["objects", "shared_cycle", "thrown"])], ids=["c", "c++"])
def test_as_much_is_lost_as_valgrind_finds(tracer, program, scenarios, level):
    command = f"{program}-{level}", *scenarios
    expected = lost_by_valgrind(tracer, *command)
    assert expected[0] > 50
    assert lost_by_memtrace(tracer, *command) == expected


@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize("scenario", ["deep_exit", "signal_stack", "coroutine_in_frame",
                                      "coroutine_on_heap"])
def test_live_frames_hold_their_blocks(tracer, scenario, level):
    assert lost_by_memtrace(tracer, f"leaks-{level}", scenario) == (0, 0)


@pytest.mark.parametrize("program", ["leaks-static", "leaks-musl"])
def test_other_libraries(tracer, program):
    assert lost_by_memtrace(tracer, program, *SIMPLE) == LOST_BY_SIMPLE


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                     "libmimalloc.so"])
def test_recorded_blocks_serve_where_there_is_no_walker(tracer, library):
    command = "env", f"LD_PRELOAD={library}", "leaks-O2"
    # tcmalloc itself loses a block as it starts.
    own, found = lost_by_memtrace(tracer, *command), lost_by_memtrace(tracer, *command, *SIMPLE)
    assert own[0] <= 1 and (found[0] - own[0], found[1] - own[1]) == LOST_BY_SIMPLE


def test_a_child_is_not_blamed_for_the_blocks_of_its_parents_threads(tracer):
    assert lost_by_memtrace(tracer, "leaks-O2", "forked") == (0, 0)
    child = tracer.start("leaks-O2", "forked_and_waiting").expect("ready").stdout.split()[1]
    row, = snapshot_of(tracer, int(child)).rows("HEAP SNAPSHOTS", None)
    assert "fork()" in row["DOUBT"]


def test_a_runtime_that_hides_pointers_leaves_doubt(workspace):
    process = workspace.start(installed("node"), "-e",
                              "console.log('ready'); process.stdin.resume()")
    row, = snapshot_of(workspace, process.expect("ready").pid).rows("HEAP SNAPSHOTS", None)
    assert "V8" in row["DOUBT"]
