"""--trace access on the host, and on kernels that PoCL runs there."""
import re
import signal

import pytest

from harness.machine import has, long_form, traps
from harness.process import wait_until
from harness.report import Report, bare_name, frames

POCL = ["env", "OCL_ICD_VENDORS=pocl.icd", "POCL_MAX_PTHREAD_COUNT=4"]
ACCESS = ["--trace", "access"]
OF_BLOCK = [*ACCESS, "--allocated-by", "make_block"]
HABITS = ["system_calls", "own_handlers", "masked_waits", "threads", "cancellation", "children"]
SHARING = ["contention", "spinning", "pipes", "sockets", "futexes", "signals"]
FALLBACK = "trapped with mprotect"

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.x86_64]


def use_mprotect(tracer):
    """A seccomp filter that memtrace shares with the program makes pkey_alloc() fail."""
    command = tracer.command
    tracer.command = lambda *words, **options: ["without_keys", *command(*words, **options)]


@pytest.fixture
def method(request, tracer):
    if request.param == "mprotect":
        use_mprotect(tracer)


def on_methods(*methods):
    """"usual" is a protection key, on a machine that has them."""
    mark = pytest.mark.parametrize("method", methods, indirect=True)
    return lambda test: traps(mark(pytest.mark.usefixtures("method")(test)))


on_both = on_methods("usual", "mprotect")
on_usual = on_methods("usual", long_form("mprotect"))


def bytes_by(report, column, layer="heap"):
    sums = {}
    for row in report.rows("MEMORY ACCESSES", layer):
        read, written = sums.get(bare_name(row[column]), (0, 0))
        sums[bare_name(row[column])] = (read + row["READ BYTES"], written + row["WRITTEN BYTES"])
    return sums


@on_both
def test_vector_add_on_pocl_is_exact(tracer):
    recording = tracer.collect(*POCL, "vector-add", options=ACCESS, threshold=None)
    size = int(re.fullmatch(r"0 wrong; (\d+) bytes each\n", recording.target.stdout)[1])
    report = recording.report()
    report.assert_complete()
    assert bytes_by(report, "ALLOCATED BY", "device") == {
        "make_a": (size, 0), "make_b": (size, 0), "make_sum": (0, size)}
    assert {row["KERNEL"] for row in report.rows("MEMORY ACCESSES", None)} == {"vector_add"}


@on_both
def test_each_kind_of_instruction(tracer):
    recording = tracer.collect("access-instructions", options=OF_BLOCK, threshold=None)
    truth = {name: (int(read), int(written))
             for name, read, written in map(str.split, recording.target.stdout.splitlines())}
    report = recording.report()
    assert len(truth) >= 7 and bytes_by(report, "FUNCTION") == truth
    assert re.search(r"instructions\.c:\d+$", report.row("plain", "MEMORY ACCESSES")["SOURCE"])
    if "undecoded" in truth:
        report.assert_incomplete(r"not decoded \(1 in all")
    else:
        report.assert_complete()


@traps
def test_accesses_survive_the_csv(tracer):
    recording = tracer.collect("access-instructions", options=OF_BLOCK, threshold=None)
    direct = recording.report("--data-format", "csv")
    process = tracer.run(tracer.memtrace, "report", "-i", recording.session / "events.csv",
                         "--cutoff", 0)
    imported = Report(recording.session, process, "events.report.csv")
    section = "MEMORY ACCESSES"
    assert sorted(imported.sections[section]) == sorted(direct.sections[section])


@on_both
def test_the_program_computes_the_same(tracer):
    alone = tracer.run("access-habits", "query", *HABITS).stdout
    recording = tracer.collect("access-habits", "query", *HABITS, options=OF_BLOCK)
    assert recording.target.stdout == alone
    report = recording.report()
    report.assert_complete()
    assert bytes_by(report, "FUNCTION")["store"] == (0, int(alone.split()[-1]))
    assert len({row["PID"] for row in report.rows("MEMORY ACCESSES")}) == 2


@on_both
def test_threads_handlers_and_the_kernel_share_a_block(tracer):
    alone = tracer.run("access-sharing", *SHARING).stdout.splitlines()
    recording = tracer.collect("access-sharing", *SHARING, options=OF_BLOCK)
    *results, stored = recording.target.stdout.splitlines()
    assert results == alone[:-1]
    report = recording.report()
    report.assert_complete()
    assert bytes_by(report, "FUNCTION")["store"] == (0, int(stored.split()[1]))


@on_both
def test_an_ignored_signal_ends_no_wait(tracer):
    recording = tracer.collect("access-sharing", "children", options=[*OF_BLOCK, "--no-snapshot"])
    assert recording.target.stdout == "events 1; status 300\nstored 0\n"


@on_methods("mprotect")
def test_threads_that_wait_for_their_turn_outlive_the_trapping(tracer):
    recording = tracer.collect("access-sharing", "futexes", "contention",
                               options=[*OF_BLOCK, "--max-accesses", 100])
    assert recording.target.stdout == tracer.run("access-sharing", "futexes", "contention").stdout
    assert "cut at the --max-accesses of 100" in recording.report().notes


@on_both
def test_the_programs_own_protections_hold(tracer):
    recording = tracer.collect("access-sharing", "protections", options=OF_BLOCK)
    assert recording.target.stdout == "faults 1 0\nstored 16\n"
    report = recording.report()
    report.assert_incomplete("remapped, protected")
    assert bytes_by(report, "FUNCTION")["store"] == (0, 16)


@on_methods(long_form("usual"), "mprotect")
def test_the_program_gets_its_mappings_back_at_the_limit(tracer):
    """Its 500 trapped blocks take 1,000 mappings."""
    alone = int(tracer.run("access-sharing", "mappings").stdout.split()[1])
    recording = tracer.collect("access-sharing", "mappings",
                               options=[*OF_BLOCK, "--layers", "heap"])
    assert int(recording.target.stdout.split()[1]) > alone - 100
    report = recording.report()
    report.assert_incomplete("vm.max_map_count")
    assert bytes_by(report, "FUNCTION")["store"] == (0, 4000)


@traps
def test_a_snapshot_sees_through_closed_pages(tracer):
    use_mprotect(tracer)
    report = tracer.collect("access-sharing", "holding", options=OF_BLOCK).report()
    assert FALLBACK in report.notes
    (snapshot,) = report.rows("HEAP SNAPSHOTS", None)
    assert (snapshot["COUNT"], snapshot["UNREACHABLE COUNT"]) == (2, 0)
    assert [row["PATH"] for row in report.rows("HOLDERS", None)] == ["block", "block->held"]


@traps
def test_a_rare_call_that_blocks_ends_the_trapping(tracer):
    use_mprotect(tracer)
    recording = tracer.collect("access-sharing", "rare_call", options=OF_BLOCK)
    assert recording.target.stdout == "spliced\nstored 8\n"
    recording.report().assert_incomplete("held up other threads")


@traps
@pytest.mark.needs("protection-keys")
def test_a_key_is_used_where_there_is_one(tracer):
    report = tracer.collect("access-sharing", "rare_call", options=OF_BLOCK).report()
    report.assert_complete()
    assert FALLBACK not in report.notes


@traps
def test_doctor_names_the_fallback(workspace):
    assert FALLBACK in workspace.run("without_keys", workspace.memtrace, "doctor").stdout


@on_both
def test_watch_of_a_large_block(tracer):
    alone = tracer.run("access-habits", *HABITS).stdout
    recording = tracer.collect("access-habits", *HABITS, options=["--watch", "alloc=make_block"])
    assert recording.target.stdout == alone
    report = recording.report()
    report.assert_complete()
    rows = report.rows("WATCHED WRITES", None)
    assert sum(8 * row["COUNT"] for row in rows) == int(alone.split()[-1])
    (row,) = [row for row in rows if frames(row)[:3] == ["store", "system_calls", "main"]]
    assert (int(row["FIRST OLD VALUE"], 16), int(row["FIRST NEW VALUE"], 16)) == (0, 42)


@on_usual
def test_watch_of_a_large_variable(tracer):
    report = tracer.collect("writers", "fills_table", options=["--watch", "symbol=table"]).report()
    (row,) = report.rows("WATCHED WRITES", None)
    assert (row["FUNCTION"], row["COUNT"]) == ("fills_table", 512)
    assert int(row["LAST NEW VALUE"], 16) == 511


@on_both
def test_a_crash_stays_a_crash(tracer):
    recording = tracer.collect("access-habits", "crash", options=OF_BLOCK,
                               status=128 + signal.SIGSEGV)
    assert bytes_by(recording.report(), "FUNCTION") == {"store": (0, 8)}


@on_both
@pytest.mark.parametrize("ending", [signal.SIGKILL, None], ids=["killed", "duration"])
def test_the_program_outlives_the_recording(tracer, ending):
    alone = tracer.run("access-habits", "busy", *HABITS, "hurry").stdout
    options = [*OF_BLOCK, *([] if ending else ["-d", 0.5])]
    process = tracer.launch("access-habits", "busy", *HABITS, "hurry", options=options).collector
    process.expect("ready")
    if ending:
        process.signal(ending)
    else:
        process.expect("recording has stopped", on_stderr=True)
    process.wait()
    wait_until(lambda: "stored" in process.stdout, "the program's end")
    assert process.stdout == alone


@on_usual
def test_past_the_limit_the_program_runs_at_full_speed(tracer):
    alone = tracer.run("access-habits", "hurry", "query", *HABITS).stdout
    recording = tracer.collect("access-habits", "hurry", "query", *HABITS,
                               options=[*OF_BLOCK, "--max-accesses", 100])
    assert recording.target.stdout == alone
    report = recording.report()
    assert bytes_by(report, "FUNCTION") == {"store": (0, 800)}
    assert "cut at the --max-accesses of 100" in report.notes


@on_usual
def test_what_cannot_be_made_safe_ends_the_trapping(tracer):
    recording = tracer.collect("access-habits", "system_calls", "ring", "threads", options=OF_BLOCK)
    report = recording.report()
    report.assert_incomplete("io_uring")
    assert bytes_by(report, "FUNCTION")["store"] == (0, 8)


@on_usual
@pytest.mark.parametrize("options", [OF_BLOCK, ["--watch", "alloc=make_block"]],
                         ids=["access", "watch"])
def test_a_coroutines_stack_is_left_out(tracer, options):
    """Before Linux 6.12, the first signal on a trapped stack would kill the program."""
    recording = tracer.collect("access-habits", "coroutine", options=options)
    assert recording.target.stdout == "turns 3\nstored 24\n"
    report = recording.report()
    report.assert_incomplete("made a stack")
    rows = report.rows("MEMORY ACCESSES" if options == OF_BLOCK else "WATCHED WRITES", None)
    functions = {bare_name(row["FUNCTION"]) for row in rows}
    assert "store" in functions and "take_turns" not in functions


@traps
def test_a_function_that_is_not_there(tracer):
    recording = tracer.collect("access-habits", options=[*ACCESS, "--allocated-by", "make_blok"])
    recording.report().assert_incomplete("no function make_blok was found")


@pytest.mark.parametrize("options, cause", [
    ([*ACCESS, "--engine", "uprobe", "true"], "needs --engine ptrace"),
    ([*ACCESS, "-p", 1], "must begin with the program"),
    ([*OF_BLOCK, "--layers", "device", "true"], "needs the heap"),
    (["--max-accesses", 5, "true"], "without --trace access"),
    *([] if has("trapper") else [([*OF_BLOCK, "true"], "--allocated-by")])])
def test_refusals(workspace, options, cause):
    assert cause in workspace.run(workspace.memtrace, "collect", *options, status=125).stderr
