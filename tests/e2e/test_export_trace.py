"""The Chrome trace, read by a JSON parser and compared with report.csv."""
from collections import Counter

import pytest

from harness import machine
from harness.exports import Trace, export
from harness.report import sites_of

pytestmark = pytest.mark.engine("ptrace")


def trace_of(tracer, session, *options):
    export(tracer, session, "a.trace", *options)
    return Trace(tracer.folder / "a.trace")


def test_counters_of_each_process(tracer):
    recording = tracer.collect("processes", "work", "child",
                               options=["--memory-threshold=1000", "--sample-interval=0"])
    report, trace = recording.report(), trace_of(tracer, recording.session)
    trace.assert_ledgers(report)
    assert trace.metadata["complete"]
    for row in report.rows("PROCESS MEMORY", None):
        if row["WHEN"] != "peak":
            assert row["RSS"] in trace.counters[row["PID"], "RSS"]

    child = report.rows("MEMORY SUMMARY")[1]["PID"]
    chosen = trace_of(tracer, recording.session, "--pid", child, "--layer=heap")
    assert {event["pid"] for event in chosen.events} == {child}
    assert set(chosen.counters) == {(child, "heap"), (child, "RSS")}
    assert chosen.counters[child, "heap"] == [3000, 0, 5000, 5000]


def test_a_long_run_is_thinned_and_keeps_its_peak(tracer):
    recording = tracer.collect("heap", "churn", "family", "churn", "failures", "small_leak",
                               threshold="1k", options=["--sample-interval=64k"])
    report, trace = recording.report(), trace_of(tracer, recording.session)
    ledger = report.ledger()
    trace.assert_ledgers(report)
    assert 1000 < len(trace.counters[ledger["PID"], "heap"]) < ledger["ALLOCATION COUNT"] / 9
    assert trace.names("failure").count("failure in heap") == ledger["FAILED COUNT"] > 0
    assert trace.counters[ledger["PID"], "heap small blocks (estimated)"][-1] == sum(
        row["BYTES"] for row in report.rows("SMALL BLOCKS (ESTIMATED)"))


def test_odd_text_steps_and_leaks(tracer):
    recording = tracer.collect("odd_text")
    report, trace = recording.report(), trace_of(tracer, recording.session)
    trace.assert_ledgers(report)
    assert trace.names("step") == [*(f"step {n}" for n in range(1, 6)), "step 6 (unfinished)"]
    assert trace.names("mark") == trace.names("range")
    assert list(Counter(trace.names("mark")).values()) == [5] * 15
    assert {"</script><script>alert(1)</script>", "a\",=1+1,\"b;=2+2;'c",
            r"two\x0d\x0a=1+1\x0alines"} < set(trace.names("mark"))
    for section in "LIVE AT END", "STEP LEAKS":
        rows = [row for row in report.rows(section, None)
                if row["LAYER"] != "mapping" and row.get("VERDICT", "growing") == "growing"]
        assert [(leak["LAYER"], leak["BYTES"]) for leak in trace.leaks(section)] \
            == [(row["LAYER"], row["BYTES"]) for row in rows] != []
    assert max(event["ts"] for event in trace.of("leak")) <= trace.of("step")[1]["ts"]


@pytest.mark.parametrize("program", ["marks phases steps pool", "roctx-user"])
def test_ranges_last_as_long_as_in_the_report(tracer, program):
    recording = tracer.collect(*program.split())
    report, trace = recording.report(), trace_of(tracer, recording.session)
    assert sites_of([(event["name"], int(event["ph"] != "e"), 1000 * {
        "X": event.get("dur"), "b": -event["ts"], "e": event["ts"]}[event["ph"]])
        for event in trace.of("range")]) == {
            row["TEXT"]: (row["COUNT"], row["DURATION (ns)"])
            for row in report.rows("MARKS", None) if row["KIND"] == "range"}
    if program == "roctx-user":
        assert any(event["ph"] == "b" for event in trace.of("range"))
    else:
        assert trace.counters[trace.events[0]["pid"], "pool fpga:1 reserved"][:2] == [1000, 65536]


def test_launches_of_a_double(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "launches")
    report, trace = recording.report(), trace_of(tracer, recording.session)
    for kind in "kernel", "copy", "fill":
        assert sites_of([(event["name"], 1, event["args"].get("bytes", 0))
                         for event in trace.of(kind)]) == report.launches(kind) != {}


def test_a_session_that_is_cut_short_says_so(tracer):
    session = tracer.collect("heap", "family", "half_a_second").session
    (session / "records").write_bytes((session / "records").read_bytes()[:-1])
    trace = trace_of(tracer, session)
    assert not trace.metadata["complete"]
    assert "cut short" in " ".join(trace.metadata["notes"])
    trace.assert_ledgers(tracer.report(session))


def test_python_calls_nest(tracer):
    script = tracer.write("calls.py", "import memtrace\n"
                          "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
                          "memtrace.start()\nfib(18)\nmemtrace.stop()\n")
    recording = tracer.collect("/usr/bin/python3", script, threshold="64k",
                               options=["--events=traceback", "--start-paused"])
    row, = recording.report().rows("PYTHON CALLS", None, function="fib")
    calls = [event for event in trace_of(tracer, recording.session).of("python")
             if event["name"] == "fib"]
    assert len(calls) == row["COUNT"] == 8361
    assert {event["args"]["source"] for event in calls} == {row["SOURCE"]}
    assert 1000 * calls[-1]["dur"] == pytest.approx(row["LONGEST (ns)"], rel=0.5)
    assert calls[-1]["ts"] == min(event["ts"] for event in calls)
