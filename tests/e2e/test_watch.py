"""Watches on host memory (tests/programs/watch/)."""
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness.machine import installed
from harness.report import frames

SOURCE = Path(__file__).parent.parent / "programs" / "watch" / "writers.c"
STRAY_LINE = next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                  if "the stray write" in line)
BALANCE = "alloc=open_account,offset=16"
pytestmark = pytest.mark.needs("watchpoints")
on_ptrace = pytest.mark.engine("ptrace")


def watching(*specs):
    return [word for spec in specs for word in ("--watch", spec)]


def watch(tracer, specs, *scenarios, program="writers"):
    return tracer.collect(program, *scenarios, options=watching(*specs), threshold=None)


def writes(report):
    return report.rows("WATCHED WRITES", None)


def values(row):
    return [int(row[f"{which} {age} VALUE"], 16)
            for which in ("FIRST", "LAST") for age in ("OLD", "NEW")]


@on_ptrace
def test_stray_write_from_another_thread_is_named(tracer):
    recording = watch(tracer, [BALANCE], "stray")
    report = recording.report()
    usual, stray = writes(report)
    assert (usual["FUNCTION"], usual["COUNT"], values(usual)) == ("deposit", 5, [0, 1, 4, 5])
    assert usual["THREAD"] == usual["PID"]
    assert stray["THREAD"] == recording.truth().facts["auditor"]
    assert stray["SOURCE"].endswith(f"writers.c:{STRAY_LINE}")
    assert frames(stray)[:3] == ["log_entry", "auditor", "start_thread"]
    assert (stray["COUNT"], values(stray)) == (1, [5, 0xbad, 5, 0xbad])
    assert f"writers.c:{STRAY_LINE}, last in thread" in " ".join(report.screen.split())
    report.assert_complete()


@on_ptrace
def test_read_into_a_watched_block_works_and_shows(tracer):
    (row,) = writes(watch(tracer, [BALANCE], "reads").report())
    assert (row["FUNCTION"], row["THREAD"], values(row)[:2]) == ("[kernel]", "N/A", [0, 0x1234])


def test_write_in_the_programs_own_fault_handler(tracer):
    (row,) = writes(watch(tracer, ["symbol=counter"], "own_handler").report())
    assert frames(row)[:2] == ["count_up", "on_fault"] and "own_handler" in frames(row)


@on_ptrace
def test_write_inside_a_hooked_function_has_the_programs_stack(tracer):
    (row,) = writes(watch(tracer, ["symbol=counter"], "aligns").report())
    callers = [frame for frame in frames(row) if "posix_memalign" not in frame]
    assert "posix_memalign" in frames(row)[0] and callers[:2] == ["aligns", "main"]


def test_every_write_of_many_threads_though_they_block_signals(tracer):
    report = watch(tracer, [" Symbol = counter "], "many_threads").report()
    rows = writes(report)
    assert len({row["THREAD"] for row in rows}) == 16
    assert [(frames(row)[:2], row["COUNT"]) for row in rows] == [
        (["count_up", "count_in_turn"], 100)] * 16
    assert all(new == old + 1 for row in rows for old, new in (values(row)[:2], values(row)[2:]))
    assert max(values(row)[3] for row in rows) == 1600
    report.assert_complete()


@on_ptrace
def test_lone_thread_that_blocks_every_signal(tracer):
    report = watch(tracer, ["symbol=counter"], "deaf").report()
    (row,) = writes(report)
    assert (row["FUNCTION"], row["COUNT"]) == ("count_up", 3)
    assert "could not be stopped" in report.notes


def test_symbol_is_watched_in_a_forked_child(tracer):
    parent, child = writes(watch(tracer, ["symbol=counter"], "forks").report())
    assert parent["PID"] != child["PID"]
    assert (values(parent)[:2], values(child)[:2]) == ([0, 1], [1, 2])


def test_program_asks_for_watches(tracer):
    report = watch(tracer, [], "asks").report()
    if tracer.engine == "uprobe":
        report.assert_incomplete(r"memtrace_watch\(\) needs --engine ptrace")
        return
    assert [(row["WATCH"], row["FUNCTION"], row["COUNT"], row["OFFSET"], values(row)[:2])
            for row in writes(report)] == [("local", "asks", 1, 0, [1, 2]),
                                           ("block", "asks", 1, 2, [4, 5])]
    report.assert_complete()


@on_ptrace
def test_names_of_cxx(tracer):
    specs = ["alloc=shop::open_till(int, long),offset=0x8", "symbol=shop::sold"]
    rows = writes(watch(tracer, specs, program="writers-cxx").report())
    assert [(row["COUNT"], values(row)[3]) for row in rows] == [(1, 1), (1, 2), (1, 3)]


@on_ptrace
def test_part_of_an_array(tracer):
    (row,) = writes(watch(tracer, ["symbol=table,offset=80,length=32"], "fills_table").report())
    assert (row["COUNT"], values(row)) == (4, [0, 10, 0, 13])


@on_ptrace
def test_one_store_to_two_watches(tracer):
    specs = ["symbol=table,length=8", "symbol=table,offset=8,length=8"]
    rows = writes(watch(tracer, specs, "stores_pairs").report())
    assert sorted((row["FUNCTION"], row["COUNT"], values(row)) for row in rows) == [
        ("stores_pairs", 3, [0, 1, 2, 3]),
        ("stores_pairs", 3, [0, 2**64 - 1, 2**64 - 2, 2**64 - 3])]


@on_ptrace
def test_atomic_writes_succeed_and_count_once(tracer):
    report = watch(tracer, ["symbol=counter"], "adds_atomically").report()
    assert sorted((row["COUNT"], values(row)) for row in writes(report)) == [
        (50, [0, 1, 98, 99]), (50, [1, 2, 99, 100])]
    report.assert_complete()


@on_ptrace
def test_signal_handlers_neither_hide_nor_repeat_a_write(tracer):
    recording = watch(tracer, ["symbol=counter", "symbol=table,length=8"], "is_interrupted")
    counts = Counter()
    for row in writes(recording.report()):
        counts[row["FUNCTION"]] += row["COUNT"]
    assert counts == Counter(count_up=100, on_tick=recording.truth().facts["ticks"])


@on_ptrace
def test_write_in_the_c_library_is_its_callers(tracer):
    rows = writes(watch(tracer, ["symbol=counter"], "copies").report())
    assert {(row["FUNCTION"], frames(row)[1]) for row in rows} == {("copies", "copies")}
    assert values(rows[-1])[3] == 0x0101010101010101


@on_ptrace
def test_what_cannot_be_watched_is_named(tracer):
    specs = ["symbol=countr", "alloc=nobody", "symbol=table", "symbol=counter"]
    # With --trace access, nothing but the hardware can watch.
    options = [*watching(*specs), "--trace", "access"]
    report = tracer.collect("writers", "asks_amiss", options=options, threshold=None).report()
    for cause in ("symbol=countr: no such variable", "alloc=nobody: no block",
                  "symbol=table is not watched: .* 4096 bytes", "nowhere .* no memory at 0x8"):
        report.assert_incomplete(cause)
    assert "no write to watched memory" in report.screen


@on_ptrace
def test_after_attach(tracer):
    target = tracer.start("writers", "waits", "stray", "many_threads").expect("ready")
    recording = tracer.attach(target, options=watching("symbol=counter", BALANCE))
    target.finish()
    assert sum(row["COUNT"] for row in writes(recording.finish().report())) == 6 + 1600


@pytest.mark.engine("uprobe")
def test_uprobe_engine_refuses_what_it_cannot_do(tracer):
    target = tracer.start("writers", "waits").expect("ready")
    for arguments in ([*watching("symbol=counter"), "-p", target.pid],
                      [*watching(BALANCE), "writers", "stray"]):
        refused = tracer.run(*tracer.command(*arguments), status=125)
        assert "use --engine ptrace" in refused.stderr and not refused.stdout
    assert not tracer.sessions()


@on_ptrace
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_program_runs_on_when_memtrace_ends_during_a_watch(tracer, ending):
    target = tracer.start("writers", "waits", "churns").expect("ready")
    recording = tracer.attach(target, options=watching("symbol=counter", BALANCE))
    target.resume().expect("busy")
    recording.collector.signal(ending).wait()
    assert "sound" in target.finish().stdout
    if ending == signal.SIGINT:
        # A write that the end overtakes has one frame, which on arm64 may be the compiler's helper.
        assert {row["FUNCTION"] for row in writes(recording.report())
                if row["CALL STACK"] != "__aarch64_ldadd8_relax"} == {"churn", "deposit"}


def debug(tracer, commands, *scenarios, status=0):
    script = tracer.write("script", "\n".join(commands) + "\n")
    return tracer.run(tracer.memtrace, "debug", "--batch", "-x", script, "writers", *scenarios,
                      status=status)


@on_ptrace
def test_prompt_stops_at_each_write_until_the_block_is_released(tracer):
    run = debug(tracer, ["break alloc in open_account", "run", "watch $block+16",
                         *["continue"] * 6, "bt", "continue"], "stray")
    stops = re.findall(r"Watchpoint 2: (\w+) \(writers.c:(\d+)\) wrote to \w+; "
                       r"old value (\d+) \S+ new value (\d+)", run.stderr)
    assert [(name, int(old), int(new)) for name, _, old, new in stops] == [
        *[("deposit", old, old + 1) for old in range(5)], ("log_entry", 5, 0xbad)]
    assert int(stops[-1][1]) == STRAY_LINE
    assert re.search(r"#1 .*auditor", run.stderr)
    assert "its block is released" in run.stderr and "exited with status 0" in run.stderr


@on_ptrace
def test_gdb_steps_from_a_breakpoint_and_each_call_stops_once(tracer):
    installed("gdb")
    run = debug(tracer, ["break deposit", "run", "gdb -nx -batch -ex stepi -ex 'x/i $pc'",
                         "continue", "gdb -nx -batch", *["continue"] * 4], "stray")
    assert re.search(r"=> \w+ <deposit\+\d+>", run.stderr)
    assert run.stderr.count("reached deposit") == 5 and "exited with status 0" in run.stderr


@on_ptrace
def test_prompt_refuses_bad_watches_and_deletes_good_ones(tracer):
    run = debug(tracer, ["watch 0x10", "watch nothing", "watch counter 0", "watch table",
                         "watch counter", "watch table 32", "run", "delete 1", "continue"],
                "many_threads", status=125)
    for message in ("no memory at 0x10", "nothing", "not a length", "give a smaller length",
                    "are in use", "exited with status 0"):
        assert message in "".join(line for line in run.stderr.splitlines()
                                  if not line.startswith("(memtrace)"))
    assert run.stderr.count("wrote to") == 1 and "old value 0 (0x0), new value 1" in run.stderr
