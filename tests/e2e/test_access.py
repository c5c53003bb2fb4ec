"""--trace access on the host, and on kernels that PoCL runs there."""
import re
import signal

import pytest

from harness.machine import has, traps
from harness.process import wait_until
from harness.report import Report, bare_name, frames

POCL = ["env", "OCL_ICD_VENDORS=pocl.icd", "POCL_MAX_PTHREAD_COUNT=4"]
ACCESS = ["--trace", "access"]
OF_BLOCK = [*ACCESS, "--allocated-by", "make_block"]
HABITS = ["system_calls", "own_handlers", "masked_waits", "threads", "cancellation", "children"]

pytestmark = pytest.mark.engine("ptrace")


def bytes_by(report, column, layer="heap"):
    sums = {}
    for row in report.rows("MEMORY ACCESSES", layer):
        read, written = sums.get(bare_name(row[column]), (0, 0))
        sums[bare_name(row[column])] = (read + row["READ BYTES"], written + row["WRITTEN BYTES"])
    return sums


@traps
def test_vector_add_on_pocl_is_exact(tracer):
    recording = tracer.collect(*POCL, "vector-add", options=ACCESS, threshold=None)
    size = int(re.fullmatch(r"0 wrong; (\d+) bytes each\n", recording.target.stdout)[1])
    report = recording.report()
    report.assert_complete()
    assert bytes_by(report, "ALLOCATED BY", "device") == {
        "make_a": (size, 0), "make_b": (size, 0), "make_sum": (0, size)}
    assert {row["KERNEL"] for row in report.rows("MEMORY ACCESSES", None)} == {"vector_add"}


@traps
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


@traps
def test_the_program_computes_the_same(tracer):
    alone = tracer.run("access-habits", "query", *HABITS).stdout
    recording = tracer.collect("access-habits", "query", *HABITS, options=OF_BLOCK)
    assert recording.target.stdout == alone
    report = recording.report()
    report.assert_complete()
    assert bytes_by(report, "FUNCTION")["store"] == (0, int(alone.split()[-1]))
    assert len({row["PID"] for row in report.rows("MEMORY ACCESSES")}) == 2


@traps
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


@traps
def test_watch_of_a_large_variable(tracer):
    report = tracer.collect("writers", "fills_table", options=["--watch", "symbol=table"]).report()
    (row,) = report.rows("WATCHED WRITES", None)
    assert (row["FUNCTION"], row["COUNT"]) == ("fills_table", 512)
    assert int(row["LAST NEW VALUE"], 16) == 511


@traps
def test_a_crash_stays_a_crash(tracer):
    recording = tracer.collect("access-habits", "crash", options=OF_BLOCK,
                               status=128 + signal.SIGSEGV)
    assert bytes_by(recording.report(), "FUNCTION") == {"store": (0, 8)}


@traps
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


@traps
def test_past_the_limit_the_program_runs_at_full_speed(tracer):
    alone = tracer.run("access-habits", "hurry", "query", *HABITS).stdout
    recording = tracer.collect("access-habits", "hurry", "query", *HABITS,
                               options=[*OF_BLOCK, "--max-accesses", 100])
    assert recording.target.stdout == alone
    report = recording.report()
    assert bytes_by(report, "FUNCTION") == {"store": (0, 800)}
    assert "cut at the --max-accesses of 100" in report.notes


@traps
def test_what_cannot_be_made_safe_ends_the_trapping(tracer):
    recording = tracer.collect("access-habits", "system_calls", "ring", "threads", options=OF_BLOCK)
    report = recording.report()
    report.assert_incomplete("io_uring")
    assert bytes_by(report, "FUNCTION")["store"] == (0, 8)


@traps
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
    *([] if has("protection-keys") else [([*OF_BLOCK, "true"], "needs protection keys")])])
def test_refusals(workspace, options, cause):
    assert cause in workspace.run(workspace.memtrace, "collect", *options, status=125).stderr
