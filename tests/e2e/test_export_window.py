"""`export --from --to`: every format has the totals of `report --from --to`."""
import contextlib
import re
import sqlite3

import pytest

from harness.events import read_rows, tables
from harness.exports import Trace, export, ms_print, pprof_top, read_folded
from harness.process import wait_until
from harness.torch_snapshot import assert_totals, export_torch

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.no_snapshot]
FIGURES = ["ALLOCATION COUNT", "ALLOCATED BYTES", "TOTAL PEAK BYTES", "TOTAL LIVE BYTES"]


def assert_formats_agree(tracer, session, layer, *window, notice="This covers the recording from"):
    """Returns the report's row."""
    ledger = tracer.report(session, *window).ledger(layer)
    peak, live = ledger["TOTAL PEAK BYTES"], ledger["TOTAL LIVE BYTES"]
    for name in "a.pprof", "a.massif", "a.folded", "a.trace":
        messages = export(tracer, session, name, "--layer", layer, *window).stderr
        assert notice in messages
    assert pprof_top(tracer, "a.pprof", "-inuse_space")[0] == live
    assert sum(read_folded(tracer.folder / "a.folded").values()) == peak
    massif = ms_print(tracer, "a.massif")
    assert (massif.peak, massif.totals[-1]) == (peak, live)
    counter = Trace(tracer.folder / "a.trace").counters[ledger["PID"], layer]
    assert (max(counter), counter[-1]) == (peak, live)

    export(tracer, session, "a.csv", *window)
    [again] = [row for row in tables(tracer, "a.csv")["MEMORY SUMMARY"] if row["LAYER"] == layer]
    assert [again[name] for name in FIGURES] == [ledger[name] for name in FIGURES]
    return ledger


def test_between_marks_that_share_a_microsecond_with_blocks(tracer):
    """Each block's size is one bit."""
    session = tracer.collect("marks", "phases").session
    window = ["--from=epoch", "--to=epoch"]
    ledger = assert_formats_agree(tracer, session, "pool", *window)
    assert ledger["ALLOCATED BYTES"] == 28
    assert_totals(export_torch(tracer, session, *window), ledger, 28)
    export(tracer, session, "a.db", *window)
    with contextlib.closing(sqlite3.connect(tracer.folder / "a.db")) as database:
        assert database.execute("SELECT count(*) FROM memscope_dump WHERE Event = 'MALLOC' "
                                "AND \"Event Type\" = 'PTA'").fetchall() == [(3,)]


@pytest.mark.parametrize("layer, event_type, program", [
    ("heap", "HOST", "heap lifetimes family lifetimes"),
    ("mapping", "MAPPING", "mappings hole fixed_inside remap_larger one_unmap_of_several")])
def test_between_times_with_releases_of_older_blocks(tracer, layer, event_type, program):
    session = tracer.collect(*program.split()).session
    export(tracer, session, "all.csv")
    rows = [row for row in read_rows(tracer.folder / "all.csv") if row[2] == event_type]
    start = next(int(row[4]) for row in rows if row[1] == "FREE")
    end = int(rows[-3][4])
    assert_formats_agree(tracer, session, layer, f"--from={start / 1e9:.6f}",
                         f"--to={end / 1e9:.6f}")
    rows = read_rows(tracer.folder / "a.csv")[1:]
    assert all(start <= int(row[4]) <= end for row in rows if row[1] != "SYSTEM")
    assert next(row[1] for row in rows if row[2] == event_type) == "MALLOC"


def test_slices_of_a_trace_are_cut_to_the_window(tracer):
    session = tracer.collect("marks", "steps").session
    export(tracer, session, "all.trace")
    naps = [event for event in Trace(tracer.folder / "all.trace").of("range")
            if event["name"] == "nap"]
    start, end = naps[0]["ts"] + 1000, naps[1]["ts"] + 1000
    export(tracer, session, "a.trace", f"--from={start / 1e6:.6f}", f"--to={end / 1e6:.6f}")
    trace = Trace(tracer.folder / "a.trace")
    assert (trace.names("range"), trace.names("step")) \
        == (["nap", "nap", "outer"], ["step 1", "step 2"])
    assert (trace.of("range")[-1]["ts"], trace.of("range")[-1]["dur"]) == (start, end - start)
    assert all(start <= event["ts"] <= end + 1 for event in trace.events if event["ph"] != "M")
    assert {"name": "marks"} in [event["args"] for event in trace.events if event["ph"] == "M"]
    assert trace.counters[naps[0]["pid"], "RSS"]

    for options, cause in [(["--from=900"], "past the end"), (["--to=later"], "nor a mark"),
                           (["--from=2", "--to=1"], "must be later")]:
        assert cause in export(tracer, session, "b.csv", *options, status=2).stderr
    assert not (tracer.folder / "b.csv").exists()


def test_session_whose_oldest_events_are_gone(tracer):
    recording = tracer.launch("heap", "lifetimes", "early", "ready", "late", options=["--keep=1s"])
    wait_until(lambda: list(tracer.folder.glob("memtrace-*/checkpoint-[1-9]*")) and
               "kept from" in tracer.report(*tracer.sessions()).notes, "a checkpoint")
    session = recording.finish().session
    assert_formats_agree(tracer, session, "heap", notice="are gone, under --keep")
    assert any("are gone" in row[3] for row in read_rows(tracer.folder / "a.csv"))
    assert tables(tracer, "a.csv")["TOP ALLOCATORS"] == tables(tracer, session)["TOP ALLOCATORS"]

    refusals = [export(tracer, session, "b.csv", "--from=0.000001", status=2),
                export(tracer, session, "b.trace", "--to=0.000001", status=2),
                tracer.run(tracer.memtrace, "report", "-i", session, "--from=warm", status=2),
                tracer.run(tracer.memtrace, "compare", session, "--from=0.000001", status=2)]
    [start] = {re.findall(r"kept only from ([\d.]+) s on", each.stderr)[0] for each in refusals}
    ledger = assert_formats_agree(tracer, session, "heap", "--from", start)
    assert ledger["TOTAL LIVE BYTES"] >= 2 << 20
    tracer.run(tracer.memtrace, "compare", session, "--from", start)
